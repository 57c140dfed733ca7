"""What a run is to achieve, and what it must keep."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import Fact, as_condition, check_distinct, read_literal
from foreplan.domain.terms import is_variable, variables_of


@dataclass(frozen=True)
class Goal:
    achieve: tuple[Literal, ...]
    """Must hold at the end. A variable stands for some object."""
    keep: tuple[Literal, ...] = ()
    """Must hold in every state. A variable that occurs only in a `not` means "there is none"."""

    @cached_property
    def texts(self) -> list[str]:
        return list(map(as_condition, self.achieve))

    @cached_property
    def objects(self) -> frozenset[str]:
        """Those that it names."""
        return frozenset(t for atom, _ in self.achieve for t in atom[1:] if not is_variable(t))

    def is_met(self, state: State, deadline: Deadline = NEVER) -> bool:
        return state.match(self.achieve, deadline=deadline) is not None

    def unmet(self, state: State) -> list[Literal]:
        """What it lacks. If each part can be met, but not together, all of them."""
        return _unmet(self.achieve, state)

    def unkept(self, state: State) -> list[Literal]:
        """The conditions to keep that are not known to hold."""
        return _unmet(self.keep, state)


def read_conditions(conditions: Fact | Iterable[Fact], what: str) -> tuple[Literal, ...]:
    """From one text or a list. `what` names them in errors."""
    # Of a mapping, only the keys would be read: {"public": False} would mean its opposite.
    if not isinstance(conditions, Iterable) or isinstance(conditions, Mapping):
        raise InputError(
            f'{what} is a list of facts such as "live(api)" and "not locked(db)", '
            f"not {conditions!r:.80}."
        )
    texts = [conditions] if isinstance(conditions, str) else conditions
    literals = list(map(read_literal, texts))
    check_distinct(literals)
    return tuple(dict.fromkeys(literals))


def read_goal(conditions: Fact | Iterable[Fact], keep: Iterable[Literal] = ()) -> Goal:
    if not (achieve := read_conditions(conditions, "a goal")):
        raise InputError('a goal is a list of facts such as "live(api)", and this has none.')
    affirmed = variables_of(atom for atom, holds in achieve if holds)
    if loose := [v for v in variables_of(atom for atom, _ in achieve) if v not in affirmed]:
        raise InputError(f'"{loose[0]}" must also stand in a fact of the goal that has no "not".')
    return Goal(achieve, tuple(keep))


def _unmet(literals: tuple[Literal, ...], state: State) -> list[Literal]:
    if not literals or state.match(literals) is not None:
        return []
    return [literal for literal in literals if not state.holds(literal)] or list(literals)
