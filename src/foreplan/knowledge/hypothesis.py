"""A rule that a tool may follow, with how far it can be trusted."""

from typing import NamedTuple

from foreplan.domain.rules import Action, Literal, Number
from foreplan.domain.terms import Atom

RULES, LOGS, MODEL, GUESS = "rules", "logs", "model", "guess"
"""Where a hypothesis comes from: GATS's three layers, and mere guessing."""


class Hypothesis(NamedTuple):
    action: Action
    source: str
    confidence: float = 1.0
    reliability: float = 1.0
    """How often the tool does as the rule says, where the rule is right."""
    support: int = 0
    """The logged calls that worked."""
    dropped: tuple[Literal, ...] = ()
    """Conditions that held in all of those, and that this rule does without."""
    assumed: tuple[Literal, ...] = ()
    """Preconditions that are only suspected."""
    risks: tuple[Literal, ...] = ()
    """Effects that were declared or observed, and that this rule leaves out."""
    base: Action | None = None
    """A rule that allows every call that this one does, so that its grounding can be reused."""
    only: Atom | None = None
    """The arguments of the one call that it is about, if it is not about all."""
    penalty: float = 0.0
    """In steps, how much less it is worth trying than its cost says."""
    experiment: str = ""
    """What a call would try out, if it rests on a guess."""
    is_outdone: bool = False
    """Whether it is a draft under which calls have failed, which another draft would explain."""

    def with_penalty(self, steps: float) -> "Hypothesis":
        return self._replace(penalty=self.penalty + steps)

    def surcharge(self, cost: Number | float, price_of_doubt: float) -> float:
        """What further tries and doubt add to a step's own cost."""
        tries = (cost or price_of_doubt) * (1 / self.reliability - 1)
        return tries + price_of_doubt * (1 - self.confidence)
