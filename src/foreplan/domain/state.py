"""What is known to hold at one moment."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from foreplan.domain.rules import Action, Literal
from foreplan.domain.terms import Atom, Binding, Facts, bound, is_variable, unify


@dataclass(frozen=True, slots=True)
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

    def instances(self, pattern: Atom) -> list[Atom]:
        """The facts that the pattern stands for, in order."""
        alike = [fact for fact in self.facts if fact[0] == pattern[0]]
        return sorted([fact for fact in alike if unify(pattern, fact) is not None])

    def values(self, field: Atom) -> list[str]:
        """The last terms of the facts that begin so: `("stock", "lamp")` has the value `3`."""
        return sorted([fact[-1] for fact in self.facts if fact[:-1] == field])

    def match(
        self, literals: Sequence[Literal], is_open: Callable[[str], bool] = is_variable
    ) -> Binding | None:
        """Objects for the open terms with which all the literals are known to hold."""
        return next(self.matches(literals, is_open), None)

    def matches(
        self, literals: Sequence[Literal], is_open: Callable[[str], bool] = is_variable
    ) -> Iterator[Binding]:
        """Every such choice of objects, found by joining the facts."""
        patterns = [atom for atom, holds in literals if holds and any(map(is_open, atom[1:]))]
        indexes: dict[tuple[str, tuple[int, ...]], dict[Atom, list[Atom]]] = {}

        def extend(binding: dict[str, str], left: list[Atom]) -> Iterator[dict[str, str]]:
            if not left:
                yield binding
                return
            pattern = bound(left[0], binding)
            free = [at for at, term in enumerate(left[0]) if is_open(term) and term not in binding]
            known = tuple([at for at in range(1, len(pattern)) if at not in free])
            if (index := indexes.get((pattern[0], known))) is None:
                index = indexes[pattern[0], known] = self._index(pattern[0], known)
            for fact in index.get(tuple([pattern[at] for at in known]), ()):
                if len(fact) == len(pattern):
                    yield from extend(binding | {pattern[at]: fact[at] for at in free}, left[1:])

        for binding in extend({}, patterns):
            if all(self.holds(literal.under(binding)) for literal in literals):
                yield binding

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

    def _index(self, predicate: str, places: tuple[int, ...]) -> dict[Atom, list[Atom]]:
        index: dict[Atom, list[Atom]] = {}
        for fact in sorted([fact for fact in self.facts if fact[0] == predicate]):
            index.setdefault(tuple([fact[at] for at in places if at < len(fact)]), []).append(fact)
        return index


def _changes(gained: Iterable[Atom], lost: Iterable[Atom]) -> list[Literal]:
    return [*map(Literal, sorted(gained)), *[Literal(fact, False) for fact in sorted(lost)]]
