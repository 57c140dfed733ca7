"""The no-model control."""

from collections.abc import Sequence

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel, Reply, Request, Score


class UniformModel(LanguageModel):
    """Scores every continuation 0, so that a result shows what the search achieves alone."""

    name = "uniform"
    is_control = True

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        deadline.check()
        replies = []
        for request in requests:
            if not isinstance(request, Score):
                raise InputError(
                    'the "uniform" model only scores given choices; it cannot generate text. '
                    "Name a language model instead."
                )
            replies.append(Reply(logprobs=(0.0,) * len(request.continuations)))
        return replies
