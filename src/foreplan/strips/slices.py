"""The part of a large world that a plan can have to do with.

Working back from the goal through the rules picks out objects. A plan among those alone is a plan
in the whole world too, since a rule can only speak of the objects of its call.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from math import prod
from typing import NamedTuple

from foreplan.core.deadline import Deadline
from foreplan.domain.index import components
from foreplan.domain.rules import Action, Literal
from foreplan.domain.state import State
from foreplan.domain.terms import Atom, Binding, Variable, is_variable, variables_of

# How many objects are tried wherever any of them might do, from one slice to the next.
_WIDTHS = (12, 120, 1_200, 12_000, 120_000)
_FEW_OBJECTS, _FEW_CALLS = 300, 20_000
_MOST_CALLS = 300_000
_SUBGOALS_PER_CHOICE = 200


class Slice(NamedTuple):
    """A part of a state."""

    state: State
    is_complete: bool
    """Whether it has every object that could serve the goal."""


def slices(
    actions: Sequence[Action],
    goal: Sequence[Literal],
    state: State,
    named: Collection[str],
    restores: bool,
    deadline: Deadline,
) -> Iterator[Slice]:
    """Ever larger parts of the state, until one has all that matters or is too large to ground.

    Args:
        named: The objects that the rules and the run's arguments name.
        restores: Whether a plan may put back what its steps remove.
    """
    if _is_small(actions, goal, state):
        yield Slice(state, True)
        return
    for width in _WIDTHS:
        regression = _Regression(actions, state, width, restores, deadline)
        regression.run(goal)
        part = state.among({*regression.objects, *named}, regression.predicates)
        if width > _WIDTHS[0] and _calls(actions, goal, part) > _MOST_CALLS:
            return
        yield Slice(part, regression.is_complete)
        if regression.is_complete:
            return


class _Regression:
    """Follows conditions back to the rules that can meet them, and notes the objects on the way."""

    def __init__(
        self,
        actions: Sequence[Action],
        state: State,
        width: int,
        restores: bool,
        deadline: Deadline,
    ) -> None:
        self._state, self._width, self._restores, self._deadline = state, width, restores, deadline
        self._suppliers: dict[tuple[str, bool], list[tuple[Action, Atom]]] = {}
        for action in actions:
            for atom, holds in action.effect:
                self._suppliers.setdefault((atom[0], holds), []).append((action, atom))
        self._subgoals: dict[Literal, None] = {}
        self._waiting: list[Literal] = []
        self.objects: set[str] = set()
        self.predicates = {atom[0] for action in actions for atom, _ in action.literals}
        self.is_complete = True
        """Whether no choice of objects was cut short."""

    def run(self, goal: Sequence[Literal]) -> None:
        self.predicates.update(atom[0] for atom, _ in goal)
        self._need(goal)
        for count, subgoal in enumerate(self._waiting):
            self._deadline.check()
            if count > _SUBGOALS_PER_CHOICE * self._width + len(goal):
                self.is_complete = False
                return
            for action, effect in self._suppliers.get((subgoal.atom[0], subgoal.holds), ()):
                if (binding := _meeting(effect, subgoal.atom)) is not None:
                    removed = [Literal(a) for a, on in action.effect if self._restores and not on]
                    needs = [need.under(binding) for need in action.precondition]
                    self._need(needs, [literal.under(binding) for literal in removed])

    def _need(self, conditions: Sequence[Literal], besides: Sequence[Literal] = ()) -> None:
        for group in components(conditions, is_variable):
            for binding in self._choices(group):
                for literal in (*group, *besides):
                    self._add(literal.under(binding))
        for literal in () if conditions else besides:
            self._add(literal)

    def _choices(self, group: Sequence[Literal]) -> list[Binding]:
        """Objects for the variables: those that meet most conditions now, and those that may."""
        if not variables_of(atom for atom, _ in group):
            return [{}]
        fixed = [c for c in group if c.holds and (c.atom[0], True) not in self._suppliers]
        met = fixed.copy()
        for condition in sorted((c for c in group if c not in fixed), key=self._openness):
            if self._matches([*met, condition], 1):
                met.append(condition)
        found = self._matches(fixed, self._width + 1)
        likeliest = self._matches(met, self._width + 1) if met != fixed else []
        self.is_complete &= max(len(found), len(likeliest)) <= self._width
        return [*likeliest[: self._width], *found[: self._width]]

    def _matches(self, conditions: Sequence[Literal], most: int) -> list[Binding]:
        return list(islice(self._state.matches(conditions, deadline=self._deadline), most))

    def _openness(self, condition: Literal) -> tuple[bool, int]:
        return not condition.holds, sum(map(is_variable, condition.atom))

    def _add(self, literal: Literal) -> None:
        """A variable that is left stands for any object, be it observed or yet to be made."""
        if (subgoal := _anonymous(literal)) in self._subgoals:
            return
        self._subgoals[subgoal] = None
        self._waiting.append(subgoal)
        self.objects.update(term for term in literal.atom[1:] if not is_variable(term))
        if literal.holds and any(map(is_variable, literal.atom)):
            facts = self._state.index.lookup(subgoal.atom, is_variable, {})
            self.is_complete &= len(facts) <= self._width
            self.objects.update(name for fact in facts[: self._width] for name in fact[1:])


def _meeting(effect: Atom, wanted: Atom) -> Binding | None:
    """The objects with which an effect is the wanted fact, whose own variables may be anything."""
    binding: dict[str, str] = {}
    for term, name in zip(effect[1:], wanted[1:], strict=False):
        if is_variable(name):
            continue
        if (binding.setdefault(term, name) if is_variable(term) else term) != name:
            return None
    return binding


def _anonymous(literal: Literal) -> Literal:
    terms = [Variable(f"?{at}") if is_variable(t) else t for at, t in enumerate(literal.atom)]
    return Literal(tuple(terms), literal.holds)


def _is_small(actions: Sequence[Action], goal: Sequence[Literal], state: State) -> bool:
    if len(state.facts) > _FEW_OBJECTS**2:
        return False
    read = {atom[0] for action in actions for atom, _ in action.literals}
    read.update(atom[0] for atom, _ in goal)
    objects = {name for fact in state.facts if fact[0] in read for name in fact[1:]}
    widths = [len(action.parameters) - len(action.results) for action in actions]
    widest = max([len(variables_of(atom for atom, _ in goal)), *widths])
    return len(objects) <= _FEW_OBJECTS and len(objects) ** widest <= _FEW_CALLS


def _calls(actions: Sequence[Action], goal: Sequence[Literal], state: State) -> int:
    """An estimate of the most calls that one rule has: its independent choices multiply."""
    facts = state.index.by_predicate
    return max(
        prod(
            max((len(facts.get(atom[0], ())) for atom, holds in group if holds), default=1) or 1
            for group in components(conditions, is_variable)
            if variables_of(atom for atom, _ in group)
        )
        for conditions in (goal, *[action.precondition for action in actions])
    )
