"""What is known to hold at one moment."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from foreplan.core.deadline import NEVER, Deadline
from foreplan.domain.index import FactIndex, IsOpen, components
from foreplan.domain.rules import Action, Literal
from foreplan.domain.terms import Atom, Binding, Facts, Variable, bound, is_variable, unify

_STEPS_BETWEEN_CHECKS = 1024


@dataclass(frozen=True)
class State:
    """Facts that hold. Any other fact is false, unless its predicate is `partial`."""

    facts: Facts = frozenset()
    partial: frozenset[str] = frozenset()
    """Predicates that were not fully observed, so that their other facts are unknown."""

    def holds(self, literal: Literal) -> bool | None:
        """True, false, or None if that is unknown. A variable stands for some object."""
        atom, wanted = literal
        if atom in self.facts or (atom[0] == "=" and atom[1] == atom[2]):
            return wanted
        if any(map(is_variable, atom)) and self.instances(atom):
            return wanted
        return None if atom[0] in self.partial else not wanted

    @cached_property
    def index(self) -> FactIndex:
        return FactIndex(self.facts)

    def instances(self, pattern: Atom) -> list[Atom]:
        """The facts that the pattern stands for, in order."""
        alike = self.index.lookup(pattern, is_variable, {})
        return [fact for fact in alike if unify(pattern, fact) is not None]

    def values(self, field: Atom) -> list[str]:
        """The last terms of the facts that begin so: `("stock", "lamp")` has the value `3`."""
        return [fact[-1] for fact in self.instances((*field, Variable("?")))]

    def match(
        self, literals: Sequence[Literal], is_open: IsOpen = is_variable, deadline: Deadline = NEVER
    ) -> Binding | None:
        """Objects for the open terms with which all the literals are known to hold."""
        binding: dict[str, str] = {}
        for group in components(literals, is_open):
            if (found := next(self.matches(group, is_open, deadline), None)) is None:
                return None
            binding |= found
        return binding

    def matches(
        self, literals: Sequence[Literal], is_open: IsOpen = is_variable, deadline: Deadline = NEVER
    ) -> Iterator[Binding]:
        """Every such choice of objects. Raises `OutOfBudget` if a long join passes the deadline."""
        patterns = [atom for atom, holds in literals if holds and any(map(is_open, atom[1:]))]
        if not patterns:
            return iter([{}] if all(map(self.holds, literals)) else ())
        found = {term for atom in patterns for term in atom[1:] if is_open(term)}
        tests = [
            (c, found.intersection(c.atom[1:]))
            for c in literals
            if c.atom not in patterns or not c.holds
        ]
        steps = count(1)

        def accepts(binding: Binding) -> bool:
            if not next(steps) % _STEPS_BETWEEN_CHECKS:
                deadline.check()
            ready = (test for test, terms in tests if binding.keys() >= terms)
            return all(self.holds(test.under(binding)) for test in ready)

        return self.index.join(patterns, is_open, accepts)

    def allows(self, action: Action, arguments: Atom) -> bool:
        """Whether every precondition of the call is known to hold."""
        binding = action.binding(arguments)
        return all(self.holds(need.under(binding)) for need in action.precondition)

    def changes_by(self, action: Action, arguments: Atom) -> list[Literal]:
        """What the rule says that a call changes here, whatever its preconditions say."""
        binding = action.binding(arguments)
        added: set[Atom] = set()
        removed: set[Atom] = set()
        for atom, holds in action.effect:
            (added if holds else removed).add(bound(atom, binding))
        return _changes(added - self.facts, (removed - added) & self.facts)

    def changes_to(self, later: "State") -> list[Literal]:
        """What was gained, then what was lost."""
        return _changes(later.facts - self.facts, self.facts - later.facts)

    def apply(self, changes: Sequence[Literal]) -> "State":
        kept = self.facts.difference([fact for fact, holds in changes if not holds])
        return State(kept.union([fact for fact, holds in changes if holds]), self.partial)

    def about(self, predicates: Container[str]) -> "State":
        """Without the facts of other predicates."""
        return State(frozenset([f for f in self.facts if f[0] in predicates]), self.partial)

    def among(self, objects: set[str], predicates: Iterable[str]) -> "State":
        """Only the facts of these predicates that are about these objects alone."""
        facts = (fact for name in predicates for fact in self.index.by_predicate.get(name, ()))
        return State(frozenset([f for f in facts if objects.issuperset(f[1:])]), self.partial)


def _changes(gained: Iterable[Atom], lost: Iterable[Atom]) -> list[Literal]:
    return [*map(Literal, sorted(gained)), *[Literal(fact, False) for fact in sorted(lost)]]
