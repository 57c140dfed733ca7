"""A model whose answers a test writes."""

from foreplan.core.deadline import NEVER
from foreplan.core.model import LanguageModel, Reply, Score


class Scripted(LanguageModel):
    name = "scripted"

    def __init__(self, say=None, rate=lambda prompt, continuation: 0.0):
        self.say, self.rate, self.asked = say, rate, []

    def answer(self, requests, deadline=NEVER):
        self.asked += requests
        return [self._one(request) for request in requests]

    def _one(self, request):
        if isinstance(request, Score):
            scores = tuple(self.rate(request.prompt, one) for one in request.continuations)
            return Reply(logprobs=scores, prompt_tokens=10)
        texts = tuple(self.say(request.prompt) for _ in range(request.n))
        return Reply(texts, (), 10, request.n, (False,) * request.n)
