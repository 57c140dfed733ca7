"""Joins: finding the objects with which several conditions hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from foreplan.domain.rules import Literal
from foreplan.domain.terms import Atom, Binding, Facts

IsOpen = Callable[[str], bool]
"""Tells the terms that a join is to find objects for."""


class FactIndex:
    """Facts by their predicate and by the objects in some of their places, made as needed."""

    def __init__(self, facts: Facts) -> None:
        self.by_predicate: dict[str, list[Atom]] = {}
        for fact in facts:
            self.by_predicate.setdefault(fact[0], []).append(fact)
        self._indexes: dict[tuple[str, int, tuple[int, ...]], dict[Atom, list[Atom]]] = {}

    def lookup(self, pattern: Atom, is_open: IsOpen, binding: Binding) -> Sequence[Atom]:
        """The facts that agree with the pattern's objects and bound terms, in order."""
        known = [(at, t) for at, t in enumerate(pattern) if at and (t in binding or not is_open(t))]
        places = tuple([at for at, _ in known])
        if (index := self._indexes.get(key := (pattern[0], len(pattern), places))) is None:
            index = self._indexes[key] = {}
            for fact in sorted(self.by_predicate.get(pattern[0], ())):
                if len(fact) == len(pattern):
                    index.setdefault(tuple([fact[at] for at in places]), []).append(fact)
        return index.get(tuple([binding.get(term, term) for _, term in known]), ())

    def join(
        self, patterns: Sequence[Atom], is_open: IsOpen, accepts: Callable[[Binding], bool]
    ) -> Iterator[Binding]:
        """Each binding under which every pattern is a fact, and which `accepts` lets through.

        It is shown partial bindings too, so that it can rule them out early.
        """

        def extend(binding: dict[str, str], left: Sequence[Atom]) -> Iterator[Binding]:
            if not left:
                yield binding
                return
            # The pattern with the fewest facts comes next, so that a dead end shows at once.
            found = [self.lookup(pattern, is_open, binding) for pattern in left]
            best = min(range(len(left)), key=lambda at: len(found[at]))
            pattern, rest = left[best], [*left[:best], *left[best + 1 :]]
            free = [(at, t) for at, t in enumerate(pattern) if at and is_open(t)]
            for fact in found[best]:
                more = binding | {term: fact[at] for at, term in free}
                if all(more[term] == fact[at] for at, term in free) and accepts(more):
                    yield from extend(more, rest)

        return extend({}, patterns) if accepts({}) else iter(())


def components(literals: Iterable[Literal], is_open: IsOpen) -> list[list[Literal]]:
    """The literals in groups that share no open term, so that each can be met by itself."""
    groups: list[list[Literal]] = []
    group_of: dict[str, list[Literal]] = {}
    for literal in literals:
        terms = list(filter(is_open, literal.atom[1:]))
        linked = list({id(group_of[t]): group_of[t] for t in terms if t in group_of}.values())
        if not linked:
            groups.append(group := [])
        else:
            group, *others = linked
            for other in others:
                terms += [term for atom, _ in other for term in atom[1:] if is_open(term)]
                group += other
                other.clear()
        group.append(literal)
        group_of.update(dict.fromkeys(terms, group))
    return [group for group in groups if group]
