"""A learned rule with its evidence."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from foreplan.domain.rules import Action, Literal
from foreplan.domain.state import State
from foreplan.domain.terms import Atom, Facts

FULL_CONFIDENCE = 10
TRUSTED = 5


@dataclass(frozen=True)
class Rule:
    """What the observations say about one action."""

    action: Action
    """The cautious rule. Its cost is the expected number of tries."""
    observations: int = 0
    """All calls seen."""
    failures: int = 0
    """The calls that reported failure."""
    support: int = 0
    """The calls that worked and that the rule rests on: none from before a change."""
    reliability: float = 0.0
    """How often every effect follows when the preconditions hold."""
    frequencies: Mapping[Literal, float] = field(default_factory=dict)
    """How often each change happened when it could, repeated changes outside the rule included."""
    suspects: tuple[frozenset[Literal], ...] = ()
    """The preconditions that failed calls lacked. At least one of each set is really needed."""
    odd: int = 0
    """The successes whose changes were not the rule's."""
    changed: bool = False
    """Whether the tool's behaviour changed, so that earlier calls are set aside."""

    @property
    def confidence(self) -> float:
        """GATS's confidence in its layer L2."""
        return min(self.support / FULL_CONFIDENCE, 1.0)

    @property
    def rare(self) -> bool:
        """Whether it has worked too seldom to be trusted."""
        return self.support < TRUSTED

    def predict(self, state: Set[Atom], arguments: Atom) -> Facts | None:
        """The next state, or None if a precondition is not met or the action never worked."""
        applies = self.support and State(frozenset(state)).allows(self.action, arguments)
        return self.apply(state, arguments) if applies else None

    def apply(self, state: Set[Atom], arguments: Atom) -> Facts:
        """The state after the effects, whatever the preconditions say."""
        before = State(frozenset(state))
        return before.apply(before.changes_by(self.action, arguments)).facts
