"""A learned rule with its evidence."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from foreplan.strips.facts import State, changed, changes_by
from foreplan.strips.rules import Action, Atom, Literal, bound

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

    def predict(self, state: Set[Atom], arguments: Atom) -> State | None:
        """The next state, or None if a precondition is not met or the action never worked."""
        if not self.support:
            return None
        binding = self.action.binding(arguments)
        for atom, holds in self.action.precondition:
            fact = bound(atom, binding)
            if (fact[1] == fact[2] if fact[0] == "=" else fact in state) != holds:
                return None
        return self.apply(state, arguments)

    def apply(self, state: Set[Atom], arguments: Atom) -> State:
        """The state after the effects, whatever the preconditions say."""
        before = frozenset(state)
        return changed(before, changes_by(self.action, arguments, before))
