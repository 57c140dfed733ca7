"""What a search for a plan came to."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

Status = Literal["solved", "unsolvable", "budget", "not_found"]


@dataclass(frozen=True, kw_only=True)
class Effort:
    """What a result or an answer took."""

    method: str = ""
    llm_calls: int = 0
    prompt_tokens: int = 0
    generated_tokens: int = 0
    unusable_replies: int = 0
    scoring: str = ""
    """How the model's scores were obtained, if any were asked for."""
    expanded: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Result(Effort):
    """The fields of `foreplan solve --json`. It is true if a plan was found."""

    status: Status
    """`unsolvable` is always proved. `not_found` and `budget` prove nothing."""
    reason: str
    plan: list[str] = field(default_factory=list)
    cost: float | None = None
    optimal: bool = False
    """Whether it is proved that no plan costs less."""
    verified: bool = False
    """Whether the plan was replayed on the true rules, apart from the search."""
    details: dict[str, Any] = field(default_factory=dict)
    """Figures particular to the method."""
    actions: list[Any] = field(default_factory=list, repr=False)
    """The plan as the problem's own values, not as text. Left out of the JSON."""

    def __bool__(self) -> bool:
        return self.status == "solved"

    def to_dict(self) -> dict[str, Any]:
        own_first = sorted(fields(self), key=lambda one: bool(one.kw_only))
        return {one.name: getattr(self, one.name) for one in own_first if one.name != "actions"}


def out_of_budget(limit: object) -> Result:
    return Result("budget", f"{limit}, with no plan found")
