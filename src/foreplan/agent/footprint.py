"""Whether two calls do the same work."""

from collections.abc import Sequence
from typing import NamedTuple

from foreplan.core.seeds import stable_seed
from foreplan.domain.rules import Literal
from foreplan.domain.syntax import as_call, as_changes
from foreplan.domain.terms import NEW_OBJECTS, Atom, Binding, is_new

_SOME_NEW_OBJECT: Binding = dict.fromkeys(NEW_OBJECTS, NEW_OBJECTS[0])


class Footprint(NamedTuple):
    """What a call is to do, as texts that mean the same in every process."""

    call: str
    changes: tuple[str, ...] = ()
    """To objects that exist, such as `+paid(7)`."""
    served: tuple[str, ...] = ()
    """Those of them that its plan needs."""
    roles: tuple[str, ...] = ()
    """What it does for a goal's variable, whichever object that stands for: `+paid(?order)`."""
    makes: tuple[tuple[str, str], ...] = ()
    """What its plan needs of the object that it makes: each predicate, with the whole fact."""

    @property
    def keys(self) -> set[str]:
        """A call that overlaps with it, or undoes it, shares one of these."""
        facts = [change[1:] for change in (*self.changes, *self.roles)]
        return {self.call, *facts, *[fact for _, fact in self.makes]}

    def overlaps(self, other: "Footprint") -> bool:
        """Whether both calls together could make some effect twice."""
        # A flag like `dirty`, which both set on the side, is no effect of its own.
        needed = (*self.served, *other.served)
        shared = set(self.changes).intersection(other.changes)
        return self._is_same_job(other) or any("(" in c or c in needed for c in shared)

    def repeats(self, other: "Footprint") -> bool:
        """Whether one call does all that the other is made for."""
        return self._is_same_job(other) or any(
            first.served and set(first.served) <= set(second.changes)
            for first, second in ((self, other), (other, self))
        )

    def _is_same_job(self, other: "Footprint") -> bool:
        if self.call == other.call or not set(self.roles).isdisjoint(other.roles):
            return True
        # Two new objects are for the same job, unless they are to differ, as in their names.
        shared = dict(self.makes).keys() & dict(other.makes).keys()
        mine, theirs = ({pair for pair in f.makes if pair[0] in shared} for f in (self, other))
        return bool(shared) and mine == theirs


def footprint_of(
    call: Atom,
    predicted: Sequence[Literal],
    served: Sequence[Literal],
    roles: Binding,
    goal: Sequence[str],
) -> Footprint:
    """`roles` gives the variable of the `goal` that each object stands for."""
    changes = [change for change in predicted if not any(map(is_new, change.atom))]
    new = [change.under(_SOME_NEW_OBJECT).atom for change in served if change not in changes]
    general = [c.under(roles) for c in served if not roles.keys().isdisjoint(c.atom[1:])]
    return Footprint(
        as_call(call),
        tuple(as_changes(changes)),
        tuple(as_changes(change for change in served if change in changes)),
        tuple(f"{change} for {stable_seed(*sorted(goal))}" for change in as_changes(general)),
        tuple((atom[0], as_call(atom)) for atom in new),
    )
