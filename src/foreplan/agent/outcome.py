"""What a run of the agent came to, and what happened on the way."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from foreplan.core.result import Effort
from foreplan.core.words import listed
from foreplan.domain.terms import Secret

Status = Literal[
    "solved",
    "planned",
    "needs_approval",
    "needs_input",
    "denied",
    "not_found",
    "loop",
    "budget",
    "error",
]
StepStatus = Literal["done", "differed", "no_effect", "error", "timeout", "interrupted"]
Kind = Literal["resume", "plan", "replan", "approval", "wait", "step", "change", "learned", "stop"]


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

    kind: Literal["goal", "step", "guess", "repeat"]
    """`repeat` if the step might do an earlier call's work again; `guess` if it rests on one."""
    subject: str
    """The call, or the facts of the goal."""
    reason: str
    tool: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    facts: tuple[str, ...] = ()
    """The goal that was read from plain words."""
    repeats: tuple[int, ...] = ()
    """The journal's entries for the earlier calls, so that an approval covers no later one."""
    words: str = ""
    """Those that `facts` was read from."""
    effects: tuple[str, ...] = ()
    """Such as `+paid(7)`. If these or the conditions change, the approval lapses."""
    conditions: tuple[str, ...] = ()
    """What else the call goes by: facts such as `total(7, 10)`, and further arguments."""
    secrets: tuple[Secret, ...] = field(default=(), repr=False)
    """The values behind each `***`, so that the approval covers no other. Never in the JSON."""
    last_call: int | None = field(default=None, repr=False, compare=False)
    """In the journal, when the run stopped. Once the call has been made, the approval is spent."""
    granted: tuple["Request", ...] = field(default=(), repr=False, compare=False)
    """The approvals that the run held when it stopped. Granting this one gives them back."""

    def __str__(self) -> str:
        given = f", given {listed(self.conditions)}" if self.conditions else ""
        effects = f". It would do {listed(self.effects)}" if self.effects else ""
        return f"{self.subject}: {self.reason}{effects}{given}"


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
    """The first observation, without secrets."""
    state: list[str] = field(default_factory=list, repr=False)
    """The last observation, without secrets."""
    unused: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    """The observed facts that no rule, goal or step is about. Reports leave them out."""
    timeline: list[Event] = field(default_factory=list, repr=False)

    def __bool__(self) -> bool:
        return self.status == "solved"

    def for_report(self) -> "Outcome":
        """Without the facts that play no part in the run."""
        start, state = (
            [f for f in some if f not in self.unused] for some in (self.start, self.state)
        )
        return replace(self, start=start, state=state)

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
    parts = [part.name for part in fields(value) if part.compare and part.name != "secrets"]
    named = {name: _plain(getattr(value, name)) for name in parts}
    if isinstance(value, Step):
        named |= {"missing": value.missing, "unexpected": value.unexpected}
    return named
