"""One problem's use of a model: counted, limited and seeded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.model import Generate, LanguageModel, Reply, Request, Score
from foreplan.core.seeds import stable_seed


def calls_in(request: Request) -> int:
    """A scoring request is one call, and so is each sample."""
    return request.n if isinstance(request, Generate) else 1


class Meter(LanguageModel):
    """Counts logical calls and tokens.

    No cache or batch changes the counts, so none changes where a limit falls. A call's seed
    comes from the run's seed and the call's place in the run.
    """

    def __init__(
        self,
        model: LanguageModel,
        *,
        seed: int = 0,
        deadline: Deadline = NEVER,
        max_calls: int | None = None,
        max_tokens: int | None = None,
    ) -> None:
        self.name, self.is_control, self.traits = model.name, model.is_control, model.traits
        self.scoring = ""
        """How the scores were obtained, if any were asked for."""
        self.calls = self.prompt_tokens = self.generated_tokens = 0
        self.unusable_replies = 0
        self._model, self._seed, self._deadline = model, seed, deadline
        self._max_calls, self._max_tokens = max_calls, max_tokens

    def spent(self) -> dict[str, Any]:
        """The counts so far, as fields of an `Effort`."""
        return {
            "llm_calls": self.calls,
            "prompt_tokens": self.prompt_tokens,
            "generated_tokens": self.generated_tokens,
            "unusable_replies": self.unusable_replies,
            "scoring": self.scoring,
        }

    def unusable(self, reply: Reply, sample: int) -> None:
        """Whoever reads a reply tells of each sample that is of no use."""
        self.unusable_replies += 1

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        deadline = min(deadline, self._deadline, key=Deadline.remaining)
        deadline.check()
        if self.is_control or not requests:
            return self._model.answer(requests, deadline)
        calls, seeded = self.calls, []
        for request in requests:
            if isinstance(request, Generate):
                request = replace(request, seed=stable_seed(self._seed, calls))
            calls += calls_in(request)
            seeded.append(request)
        if self._max_calls is not None and calls > self._max_calls:
            raise OutOfBudget(f"the limit of {self._max_calls:,} model calls was reached")
        tokens = self.prompt_tokens + self.generated_tokens
        if self._max_tokens is not None and tokens >= self._max_tokens:
            raise OutOfBudget(f"the limit of {self._max_tokens:,} tokens was reached")
        replies = self._model.answer(seeded, deadline)
        self.calls = calls
        self.prompt_tokens += sum(reply.prompt_tokens for reply in replies)
        self.generated_tokens += sum(reply.generated_tokens for reply in replies)
        self.unusable_replies += sum(reply.spoilt_votes for reply in replies)
        ways = {r.scoring for q, r in zip(requests, replies, strict=True) if isinstance(q, Score)}
        self.scoring = "+".join(sorted({*ways, *self.scoring.split("+")} - {""}))
        return replies
