"""What a search for a plan came to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

from foreplan.core.notebook import Shown
from foreplan.core.words import counted

if TYPE_CHECKING:
    from foreplan.core.recording import Recording

Status = Literal["solved", "unsolvable", "budget", "not_found"]


@dataclass(frozen=True, kw_only=True)
class Effort(Shown):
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
    search: "Recording | None" = field(default=None, repr=False, compare=False)
    """With `record=True`, what a report shows. Left out of the JSON."""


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
        """The object that `--json` prints."""
        own_first = sorted(fields(self), key=lambda one: bool(one.kw_only))
        return {one.name: getattr(self, one.name) for one in own_first if one.repr}


def out_of_budget(limit: object) -> Result:
    return Result("budget", f"{limit}, with no plan found")


def cost_in_words(effort: Mapping[str, Any]) -> list[str]:
    """From the fields of an `Effort`. Calls come first and time last; what is zero is left out."""
    tokens = effort.get("prompt_tokens", 0) + effort.get("generated_tokens", 0)
    unusable, expanded = effort.get("unusable_replies"), effort.get("expanded")
    scoring = effort.get("scoring", "").replace("_", " ").replace("+", " and ")
    parts = [
        counted(effort.get("llm_calls", 0), "model call"),
        unusable and f"{unusable:,} unusable",
        scoring not in ("", "exact") and f"scored by {scoring}",
        tokens and counted(tokens, "token"),
        expanded and f"{counted(expanded, 'state')} expanded",
        f"{effort.get('seconds', 0):.3f} s",
    ]
    return [part for part in parts if part]
