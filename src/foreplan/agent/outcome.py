"""What a run of the agent came to, and what happened on the way."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from foreplan.core.result import Effort

Status = Literal[
    "solved", "planned", "needs_approval", "denied", "not_found", "loop", "budget", "error"
]
StepStatus = Literal["done", "differed", "no_effect", "error", "timeout", "interrupted"]
Kind = Literal["resume", "plan", "replan", "approval", "step", "change", "learned", "stop"]


@dataclass(frozen=True)
class Planned:
    """A step that has not been taken. A change reads `+tested(api)` or `-locked(db)`."""

    call: str
    source: str
    """Of the prediction: `rules`, `logs`, `model`, or `guess` if none of them could say."""
    confidence: float
    predicted: list[str]
    risk: str = ""
    """Why it needs approval, if it does."""


@dataclass(frozen=True, kw_only=True)
class Step(Planned):
    """A call that was made."""

    tool: str
    arguments: dict[str, str]
    status: StepStatus
    """`done` if just what was predicted was observed."""
    observed: list[str]
    error: str = ""
    seconds: float = 0.0
    result: Any = field(default=None, repr=False, compare=False)
    """What the tool returned. It is never stored, and is left out of the JSON."""

    @property
    def missing(self) -> list[str]:
        """The changes that were predicted, and not observed."""
        return [change for change in self.predicted if change not in self.observed]

    @property
    def unexpected(self) -> list[str]:
        """The changes that were observed, and not predicted."""
        return [change for change in self.observed if change not in self.predicted]


@dataclass(frozen=True)
class Request:
    """What an approver is asked. Its text is the question."""

    kind: Literal["goal", "step", "repeat"]
    """`repeat` if the step might do again what an earlier call may have done."""
    subject: str
    """The call, or the facts of the goal."""
    reason: str
    tool: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    facts: tuple[str, ...] = ()
    """The goal that was read from plain words."""
    doubts: tuple[int, ...] = ()
    """The journal's entries for the earlier calls, so that an approval covers no later one."""
    words: str = ""
    """Those that `facts` was read from."""

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}"


@dataclass(frozen=True)
class Event:
    """One line of a run's timeline."""

    kind: Kind
    at: float
    """Seconds since the run began."""
    text: str
    step: Step | None = None
    plan: list[Planned] = field(default_factory=list)
    approved: bool | None = None
    """Of an approval: None if there was nobody to ask."""


@dataclass(frozen=True)
class Outcome(Effort):
    """The fields of `foreplan run --json`. It is true if the goal was observed to hold."""

    status: Status
    reason: str
    goal: list[str] = field(default_factory=list)
    verified: bool = False
    """Whether the last observation shows the goal."""
    steps: list[Step] = field(default_factory=list)
    """The calls made, those from before an interruption included."""
    plan: list[Planned] = field(default_factory=list)
    """What was still to do."""
    pending: Request | None = None
    wrong_rules: dict[str, str] = field(default_factory=dict)
    """For each tool whose declared rule observation contradicts, how."""
    replans: int = 0
    start: list[str] = field(default_factory=list, repr=False)
    """The first observation."""
    state: list[str] = field(default_factory=list, repr=False)
    """The last observation."""
    timeline: list[Event] = field(default_factory=list, repr=False)

    def __bool__(self) -> bool:
        return self.status == "solved"

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        plain: dict[str, Any] = _plain(self)
        return {"status": self.status, "reason": self.reason} | plain


class Stop(Exception):
    """Ends a run from wherever it is."""

    def __init__(self, status: Status, reason: str, pending: Request | None = None) -> None:
        self.status, self.reason, self.pending = status, reason, pending


def _plain(value: object) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if not isinstance(value, Planned | Request | Event | Outcome):
        return value
    named = {one.name: _plain(getattr(value, one.name)) for one in fields(value) if one.compare}
    if isinstance(value, Step):
        named |= {"missing": value.missing, "unexpected": value.unexpected}
    return named
