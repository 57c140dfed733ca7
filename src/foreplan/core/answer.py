"""What reasoning about a question came to."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from foreplan.core.result import Effort


@dataclass(frozen=True)
class Step:
    """One step of the reasoning, and what the model made of it."""

    action: str
    """A sub-question or a fact to apply. Empty in a plain chain of thought."""
    outcome: str
    confidence: float | None = None
    """The share of the sampled outcomes that agreed, if several were sampled."""
    rewards: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer(Effort):
    """The fields of `foreplan ask --json`. It is true if there is an answer, right or not."""

    status: Literal["answered", "unreadable", "budget"]
    answer: str | None = None
    reason: str = ""
    steps: list[Step] = field(default_factory=list)
    """The best trace that ends in this answer."""
    votes: dict[str, float] = field(default_factory=dict)
    """Each answer that was reached, with its share of the vote, heaviest first."""
    claims: list[str] = field(default_factory=list)
    """For logic, the proof: the claims in order."""

    def __bool__(self) -> bool:
        return self.status == "answered"

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        values = asdict(replace(self, search=None))
        del values["search"]
        return {"status": self.status, "answer": self.answer} | values
