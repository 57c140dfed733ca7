"""The objects worth trying for a parameter that no precondition binds.

An argument must come from the goal or from what a later step needs. So objects flow backwards from
the goal through the places of facts, and a search need never try the rest of the world.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from foreplan.agent.arguments import free_parameters
from foreplan.domain.rules import Action, Literal
from foreplan.domain.state import State
from foreplan.domain.terms import UNSPECIFIED, Atom, Place, is_variable

# Among more objects than this, a fact is put back only for those that the plan is about.
_FEW = 30


class ParameterCandidates:
    def __init__(
        self,
        actions: Sequence[Action],
        goal: Sequence[Literal],
        state: State,
        given: Mapping[str, Mapping[str, str]],
        new_objects: Collection[str],
        restored: Collection[Atom] | None,
    ) -> None:
        """`given` are each tool's fixed arguments. With `restored`, facts may be put back."""
        self._given, self._new, self._restores = given, set(new_objects), restored is not None
        self._found: dict[Place, set[str]] = defaultdict(set)
        """The objects that a place has, or that a step may put there."""
        self._wanted: dict[tuple[Place, bool], set[str]] = defaultdict(set)
        """The objects that a place must have, or must not."""
        read = {atom[0] for a in actions for atom, _ in a.literals}
        for fact in state.about(read.union(atom[0] for atom, _ in goal)).facts:
            for at in range(1, len(fact)):
                self._found[fact[0], at].add(fact[at])
        self._want(list(map(Literal, restored or ())), {})
        while True:
            size = self._size()
            self._want(goal, {})
            for action in actions:
                self._follow(action)
            if self._size() == size:
                break

    def of(self, action: Action) -> dict[str, set[str]]:
        """For each free parameter. `UNSPECIFIED` stands for all objects that nothing needs."""
        needed = self._needed(action)
        return {name: needed.get(name, set()) | {UNSPECIFIED} for name in free_parameters(action)}

    def _size(self) -> int:
        return sum(map(len, (*self._found.values(), *self._wanted.values())))

    def _follow(self, action: Action) -> None:
        needed = self._needed(action)
        self._want(action.precondition, needed)
        for atom, holds in action.effect:
            for at, term in enumerate(atom[1:], 1):
                objects = needed.get(term, set()) if is_variable(term) else {term}
                if holds:
                    self._found[atom[0], at] |= objects | self._bound(term, action.precondition)
                elif self._restores:
                    here = self._found[atom[0], at]
                    self._wanted[(atom[0], at), True] |= here if len(here) <= _FEW else objects

    def _needed(self, action: Action) -> dict[str, set[str]]:
        """For each variable, the objects with which some effect is wanted."""
        needed: dict[str, set[str]] = defaultdict(set)
        for atom, holds in action.effect:
            for at, term in enumerate(atom[1:], 1):
                if is_variable(term):
                    needed[term] |= self._wanted[(atom[0], at), holds]
        needed.update({f"?{name}": {v} for name, v in self._given.get(action.name, {}).items()})
        needed.update(dict.fromkeys(action.results, self._new))
        return needed

    def _want(self, conditions: Sequence[Literal], needed: Mapping[str, set[str]]) -> None:
        """A condition wants what its variable is needed for, and what the others can give it."""
        for condition in conditions:
            others = [other for other in conditions if other is not condition]
            for at, term in enumerate(condition.atom[1:], 1):
                objects = needed.get(term, set()) | self._bound(term, others)
                place = condition.atom[0], at
                self._wanted[place, condition.holds] |= objects if is_variable(term) else {term}

    def _bound(self, term: str, conditions: Iterable[Literal]) -> set[str]:
        """The objects that these conditions can bind a variable to."""
        places = [(a[0], a.index(term)) for a, holds in conditions if holds and term in a[1:]]
        return set().union(*[self._found[place] for place in places])
