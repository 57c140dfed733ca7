"""Formulas and conditional effects as lists of numbered literals.

A disjunction becomes one inner fact that holds if any of its ways does. Nothing is multiplied
out, so the result is no larger than the formula with its quantifiers written in full.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from foreplan.core.errors import InputError
from foreplan.domain.rules import Action, Assignment, Condition, Formula, Literal
from foreplan.domain.terms import Binding, bound
from foreplan.strips.joins import Reachable, Row
from foreplan.strips.normal import Inequality, Junction, Node, Quantified, normal, parts_of

if TYPE_CHECKING:
    from foreplan.strips.comparisons import Comparisons

MAX_PARTS = 5_000_000

Needs = tuple[int, ...]
"""Literals that must all hold, in rising order. None in its place is a need that is never met."""

Effects = dict[Needs, list[int]]
"""The changes under each condition. No two that can happen together disagree."""


Assignments = dict[Needs, list[tuple[Sequence[Assignment], Binding]]]
"""Under each condition, assignments with the values of their variables."""


class Call(NamedTuple):
    row: Row
    needs: Needs
    effects: Effects
    assignments: Assignments


class Expander:
    """Inner facts are numbered from the literal `first`. Only their presence is ever needed."""

    def __init__(self, reachable: Reachable, number: Callable[[Literal], int], first: int) -> None:
        self._reachable, self._number, self._first = reachable, number, first
        self._fluents = reachable.problem.domain.fluents
        self.ways: dict[int, tuple[Needs, ...]] = {}
        self._named: dict[tuple[Needs, ...], int] = {}
        self._known: dict[tuple[Quantified, Row], Needs | None] = {}
        self._opposite = cache(self._opposite_of)
        self._candidates = cache(self._candidates_of)
        self._parts, self._where = 0, ""
        self.comparisons: Comparisons | None = None
        """Numbers the ground comparisons of a numeric problem, as inner facts with no ways."""

    def goal(self, formulas: tuple[Condition, ...]) -> Needs:
        self._where = "the goal"
        needs = self._needs(normal(Formula("and", formulas)), {})
        return (0,) if needs is None else needs

    def calls(self, action: Action, rules: list[Action]) -> Iterator[Call]:
        """Each call that might apply. `rules` are the action's relaxed ones."""
        self._where, arity = f'"{action.name}"', len(action.parameters)
        precondition = normal(Formula("and", (*action.precondition, *action.formulas)))
        conditions = [normal(Formula("and", one.condition)) for one in action.conditional]
        own = action.own_assignments({})
        cases: dict[Row, list[tuple[int, Row]]] = {}
        for index, rule in enumerate(rules[1:]):
            for row in self._reachable.rows_of(rule):
                cases.setdefault(row[:arity], []).append((index, row))
        for row in self._reachable.rows_of(rules[0]):
            binding = action.binding(row[:arity])
            if (needs := self._needs(precondition, binding)) is None:
                continue
            effects: Effects = {(): self._changes(action.effect, binding)}
            assignments: Assignments = {(): [(own, binding)]}
            given = set(needs)
            for index, case in cases.get(row[:arity], ()):
                rule = rules[1 + index]
                binding = rule.binding(case[: len(rule.parameters)])
                if (when := self._needs(conditions[index], binding)) is not None:
                    when = tuple([literal for literal in when if literal not in given])
                    effects.setdefault(when, []).extend(self._changes(rule.effect, binding))
                    if changes := action.conditional[index].assignments:
                        assignments.setdefault(when, []).append((changes, binding))
            yield Call(row, needs, self._adds_win(effects), assignments)

    def body(self, name: str, node: Node, binding: Binding) -> Needs | None:
        """What an axiom for the predicate `name` needs."""
        self._where = f'"{name}"'
        return self._needs(node, binding)

    def none_of(self, ways: Iterable[Needs]) -> Needs | None:
        """What it takes for every one of the ways to fail."""
        return self._all(map(self._negated, ways))

    def new_fact(self, ways: tuple[Needs, ...] = ()) -> int:
        literal = self._first + 2 * len(self.ways)
        self.ways[literal] = ways
        return literal

    def _changes(self, literals: Sequence[Literal], binding: Mapping[str, str]) -> list[int]:
        self.spend(len(literals))
        numbers = [self._number(Literal(bound(atom, binding), holds)) for atom, holds in literals]
        return [number for number in numbers if number > 1]

    def _adds_win(self, effects: Effects) -> Effects:
        """A delete happens only where no add of the same fact does."""
        added: dict[int, list[Needs]] = {}
        for when, changes in effects.items():
            for literal in changes:
                if not literal & 1:
                    added.setdefault(literal | 1, []).append(when)
        unless = cache(lambda literal: self.none_of(added[literal]))
        settled: Effects = {(): []}
        for when, changes in effects.items():
            for literal in changes:
                only = self._all([when, unless(literal)]) if literal in added else when
                if only is not None:
                    settled.setdefault(only, []).append(literal)
        return settled

    def _needs(self, node: Node, binding: Mapping[str, str]) -> Needs | None:
        if isinstance(node, Literal):
            fact = self._number(Literal(bound(node.atom, binding)))
            if fact and node.atom[0] in self._fluents:
                return (fact + (not node.holds),)
            return () if bool(fact) == node.holds else None
        if isinstance(node, Inequality):
            assert self.comparisons
            return self.comparisons.needs(node, binding)
        combine = self._any if node.some else self._all
        if isinstance(node, Junction):
            self.spend(len(node.parts))
            return combine(self._needs(part, binding) for part in node.parts)
        key = node, tuple([binding[name] for name in node.free])
        if key not in self._known:
            values = self._candidates(node)(binding)
            self.spend(1 + len(values))
            bindings = ({**binding, node.variable: value} for (value,) in values)
            self._known[key] = combine(self._needs(node.body, one) for one in bindings)
        return self._known[key]

    def _candidates_of(self, node: Quantified) -> Callable[[Mapping[str, str]], list[Row]]:
        """Only the objects for which some fact of the body can hold can decide a quantifier."""
        members = self._reachable.of_type(node.kind).rows
        guards = [
            part.atom
            for part in parts_of(node.body, not node.some)
            if isinstance(part, Literal) and part.holds == node.some
        ]
        if not guards:
            return lambda binding: list(members)
        guard = max(guards, key=lambda atom: (len(atom), atom[0] not in self._fluents))
        others = tuple(term for term in guard[1:] if term != node.variable)
        values = self._reachable.relation(guard[0]).completer(others, guard[1:])
        return lambda binding: [
            row for row in values(bound(("", *others), binding)[1:]) if row in members
        ]

    def _all(self, parts: Iterable[Needs | None]) -> Needs | None:
        literals: set[int] = set()
        for part in parts:
            if part is None:
                return None
            literals.update(part)
        self.spend(len(literals) >> 2)  # Copying is far cheaper than working out.
        return tuple(sorted(literals))

    def _any(self, parts: Iterable[Needs | None]) -> Needs | None:
        found: set[Needs] = set()
        for part in parts:
            if part == ():
                return ()
            if part is not None:
                found.add(part)
        if len(ways := tuple(sorted(found))) < 2:
            return ways[0] if ways else None
        if ways not in self._named:
            self.spend(sum(map(len, ways)) >> 2)
            self._named[ways] = self.new_fact(ways)
        return (self._named[ways],)

    def _negated(self, needs: Needs) -> Needs | None:
        return self._any(map(self._opposite, needs))

    def _opposite_of(self, literal: int) -> Needs | None:
        if literal < self._first:
            return (literal ^ 1,)
        if self.comparisons and literal in self.comparisons.tests:
            return (self.comparisons.opposite(literal),)
        return self.none_of(self.ways[literal])

    def spend(self, parts: int) -> None:
        """Count parts against the limit, and now and then look at the clock."""
        before, self._parts = self._parts, self._parts + parts
        if before >> 12 != self._parts >> 12:
            self._reachable.deadline.check()
        if self._parts > MAX_PARTS:
            raise InputError(
                f"{self._reachable.problem.source}: with their quantifiers written out, the "
                f"formulas are past the limit of {MAX_PARTS:,} parts, reached in {self._where}."
            )
