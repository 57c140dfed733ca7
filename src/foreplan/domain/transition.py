"""One call, with the states around it."""

from collections.abc import Mapping
from typing import NamedTuple

from foreplan.domain.state import State
from foreplan.domain.terms import Atom


class ToolCall(NamedTuple):
    id: int
    """Its place in the journal or the log."""
    name: str
    arguments: Mapping[str, str]
    """Each parameter that the rule gives a value, in order, with the name of that object."""


class Transition(NamedTuple):
    """What logs and the journal record, and what rules are learned from."""

    before: State
    call: ToolCall
    after: State
    success: bool = True
    derived: Atom = ()
    """The values of the rule's further variables: those that `requires` binds, then results."""

    @property
    def values(self) -> Atom:
        """One for each parameter of the rule."""
        return (*self.call.arguments.values(), *self.derived)
