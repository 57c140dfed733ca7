"""Which calls of each action could ever apply, found by joining the facts that can hold.

Rows are handled a set at a time, so that the inner loops are the interpreter's own.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, filterfalse, groupby, islice, repeat
from math import inf
from operator import itemgetter, not_
from typing import NamedTuple

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError
from foreplan.domain.rules import ANY, Action, RuleProblem, Type
from foreplan.domain.terms import Atom

MAX_ROWS = 5_000_000
MAX_PARAMETERS = 200
_CHUNK = 4_000
_WORTH_A_SCAN = 4
_WORK_PER_NEED = 4
"""Planning a join takes about as long for each of its atoms as making this many rows."""

Row = tuple[str, ...]
Names = tuple[str, ...]


@lru_cache(maxsize=4096)
def picker(places: tuple[int, ...]) -> Callable[[Row], Row]:
    """Like `itemgetter`, but the result is always a tuple."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Relation:
    """The argument lists for which one predicate can hold, in the order of their discovery."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows = dict.fromkeys(rows)
        self._indexes: dict[_Lookup, dict[Row, list[Row]]] = {}

    def extend(self, rows: Iterable[Row], deadline: Deadline) -> list[Row]:
        """Add rows, and return those that are new."""
        new = list(filterfalse(self.rows.__contains__, rows))
        self.rows.update(zip(new, repeat(None)))
        for lookup, index in self._indexes.items():
            lookup.file(new, index, deadline)
        return new

    def has_each(self, rows: Iterable[Row]) -> Iterator[bool]:
        return map(self.rows.__contains__, rows)

    def implies(self, terms: Names, other: "Relation", other_terms: Names) -> bool:
        """Whether the other atom holds wherever this one does, as a type usually will."""
        lookup, key, _ = _access(terms, other_terms)
        return not lookup.wanted and all(other.has_each(map(key, self.rows)))

    def index(self, lookup: "_Lookup", deadline: Deadline = NEVER) -> dict[Row, list[Row]]:
        if (index := self._indexes.get(lookup)) is None:
            lookup.file(self.rows, index := self._indexes.setdefault(lookup, {}), deadline)
        return index

    def completer(self, known: Names, terms: Names) -> Callable[[Row], Sequence[Row]]:
        """From the values of an atom's `known` terms to the possible values of its others."""
        lookup, key, _ = _access(known, terms)
        index = self.index(lookup)
        return lambda row: index.get(key(row), ())


_Pattern = tuple[Relation, Names]
"""An atom, with its predicate's relation."""


class _Lookup(NamedTuple):
    """A way into a relation: by the `known` columns to the `wanted` ones."""

    known: tuple[int, ...]
    wanted: tuple[int, ...]
    same: tuple[tuple[int, int], ...]
    """Pairs of columns under one variable."""

    def file(self, rows: Iterable[Row], index: dict[Row, list[Row]], deadline: Deadline) -> None:
        key, value = picker(self.known), picker(self.wanted)
        waiting = iter(rows)
        while piece := list(islice(waiting, _CHUNK)):
            for row in piece:
                if not self.same or all(row[a] == row[b] for a, b in self.same):
                    index.setdefault(key(row), []).append(value(row))
            if len(piece) == _CHUNK:
                deadline.check()


@lru_cache(maxsize=16384)
def _access(columns: Names, terms: Names) -> tuple[_Lookup, Callable[[Row], Row], Names]:
    """How rows with these columns meet an atom: the lookup, its key, and the columns after."""
    known = tuple(at for at, term in enumerate(terms) if term in columns)
    new = tuple(term for term in dict.fromkeys(terms) if term not in columns)
    same = tuple((terms.index(t), at) for at, t in enumerate(terms) if t in new and t in terms[:at])
    key = picker(tuple(columns.index(terms[at]) for at in known))
    return _Lookup(known, tuple(map(terms.index, new)), same), key, columns + new


class Calls:
    """The calls of one action found so far. A row has the parameters, then the constants."""

    def __init__(self, action: Action, facts: "Reachable", among: Relation | None = None) -> None:
        self.action = action
        self.rows: list[Row] = []
        self._facts = facts
        variables = tuple(name for name, _ in action.parameters)
        if len(variables) > MAX_PARAMETERS:
            raise InputError(
                f'{facts.problem.source}: "{action.name}" is past the limit of {MAX_PARAMETERS} '
                "parameters."
            )
        atoms = [atom for atom, _ in action.precondition + action.effect]
        atoms += [term for term in action.cost if isinstance(term, tuple)]
        terms = dict.fromkeys(term for atom in atoms for term in atom[1:])
        self._constants = tuple(term for term in terms if term not in variables)
        self._columns = variables + self._constants
        self.needs = [(facts.relation(a[0]), a[1:]) for a, holds in action.precondition if holds]
        if among is not None:
            self.needs.append((among, variables))
        mentioned = {term for _, arguments in self.needs for term in arguments}
        self.needs += [
            (facts.of_type(kind), (name,))
            for name, kind in action.parameters
            if kind != ANY or name not in mentioned
        ]
        # A fact that can change may be false later, so only fixed ones rule a call out.
        self._forbidden = [
            (facts.relation(atom[0]), atom[1:])
            for atom, holds in action.precondition
            if not holds and atom[0] not in facts.problem.domain.fluents
        ]
        named = set(variables)
        self._varying = [at for at, need in enumerate(self.needs) if not named.isdisjoint(need[1])]
        self._lacking = [need for need in self.needs if named.isdisjoint(need[1])]
        """The needs with no variable, until they are met. Then no join looks at them again."""
        self.adds = [(atom[0], self.arguments(atom)) for atom, holds in action.effect if holds]

    def places(self, atom: Atom) -> tuple[int, ...]:
        """Where a row has the atom's arguments."""
        return tuple(map(self._columns.index, atom[1:]))

    def arguments(self, atom: Atom) -> Callable[[Row], Row]:
        """Gives the atom's arguments in a row."""
        return picker(self.places(atom))

    def find(
        self, changed: int | None = None, delta: Relation | None = None
    ) -> Iterator[list[Row]]:
        """The new calls, in pieces; with `changed`, those that have that need among `delta`."""
        self._facts.spend(1)
        while self._lacking:
            relation, row = self._lacking[-1]
            if row not in relation.rows:
                return
            self._lacking.pop()
        needs = [self.needs[at] for at in self._varying]
        excluded = self._forbidden
        if changed is not None and delta is not None:
            source, terms = self.needs[changed]
            if changed in self._varying:
                needs[self._varying.index(changed)] = (delta, terms)
            elif terms not in delta.rows:
                return
            # A call that has an earlier need among the same facts was found by that one.
            earlier = [terms for relation, terms in self.needs[:changed] if relation is source]
            excluded = excluded + [(delta, terms) for terms in earlier]
        for relation, _ in needs:
            if not relation.rows:
                return
        for rows in self._join([self._constants], self._constants, needs, excluded):
            self.rows += rows
            self._facts.count(len(rows), self.action)
            yield rows

    def _join(
        self, rows: list[Row], columns: Names, needs: list[_Pattern], excluded: list[_Pattern]
    ) -> Iterator[list[Row]]:
        """Complete rows, in pieces small enough to keep time and memory in check."""
        self._facts.spend(len(rows) + _WORK_PER_NEED * len(needs))
        deadline = self._facts.deadline
        least_growth, best, most = inf, 0, 1
        open_needs: list[_Pattern] = []
        for relation, terms in needs:
            lookup, key, _ = _access(columns, terms)
            if lookup.wanted:
                keys = len(relation.index(lookup, deadline)) if lookup.known else 1
                if (growth := len(relation.rows) / (keys or 1)) < least_growth:
                    least_growth, best = growth, len(open_needs)
                most *= len(relation.rows)
                open_needs.append((relation, terms))
            elif not (rows := list(compress(rows, relation.has_each(map(key, rows))))):
                yield rows
                return
        undecided: list[_Pattern] = []
        for relation, terms in excluded:
            lookup, key, _ = _access(columns, terms)
            if lookup.wanted:
                undecided.append((relation, terms))
            else:
                rows = list(compress(rows, map(not_, relation.has_each(map(key, rows)))))
        if not open_needs or not rows:
            yield rows and list(map(picker(tuple(map(columns.index, self._columns))), rows))
            return
        if (most := most * len(rows)) > MAX_ROWS and not undecided:
            free = [term for _, terms in open_needs for term in terms]
            if len(set(free).difference(columns)) == len(free):
                # What is left is a plain product, so its size is known before it is made.
                self._facts.count(most, self.action)
        relation, terms = open_needs.pop(best)
        lookup, key, columns = _access(columns, terms)
        matches = relation.index(lookup, deadline).get
        if len(rows) * least_growth > _WORTH_A_SCAN * len(relation.rows):
            open_needs = [need for need in open_needs if not relation.implies(terms, *need)]
        size = max(1, int(_CHUNK / max(least_growth, 1)))
        for start in range(0, len(rows), size):
            piece = [
                row + rest for row in rows[start : start + size] for rest in matches(key(row), ())
            ]
            if piece:
                yield from self._join(piece, columns, open_needs, undecided)


class Reachable:
    """All facts and calls that are within reach if nothing is ever deleted.

    Give it rules with `add`, and work out what follows from them with `advance`.
    """

    def __init__(self, problem: RuleProblem, deadline: Deadline) -> None:
        self.problem = problem
        self.deadline = deadline
        self.relations: dict[str, Relation] = {}
        self.calls: dict[int, Calls] = {}
        self.work = 0
        """The effort so far, in rows."""
        self._types: dict[Type, Relation] = {}
        self._count = 0
        self._unjoined: deque[Calls] = deque()
        self._pieces: Iterator[None] | None = None
        self._users: dict[Relation, list[tuple[Calls, int]]] = {}
        self.give(problem.init)
        self.give(("=", name, name) for name in problem.objects)

    def give(self, facts: Iterable[Atom]) -> None:
        """Take facts as within reach, before any rule is joined."""
        for predicate, atoms in groupby(facts, itemgetter(0)):
            self.relation(predicate).rows.update((atom[1:], None) for atom in atoms)

    def add(self, rule: Action, among: Relation | None = None) -> None:
        """With `among`, only the calls that have those arguments count."""
        self.calls[id(rule)] = calls = Calls(rule, self, among)
        self._unjoined.append(calls)

    def advance(self, work: float = inf) -> bool:
        """Go on until `self.work` is past `work`. True if nothing more follows from the rules."""
        self._pieces = self._pieces or self._saturate()
        for _ in self._pieces:
            if self.work > work:
                return False
        self._pieces = None
        return True

    def rows_of(self, action: Action) -> list[Row]:
        return self.calls[id(action)].rows if action.parameters else [()]

    def relation(self, predicate: str) -> Relation:
        if predicate not in self.relations:
            self.relations[predicate] = Relation()
        return self.relations[predicate]

    def of_type(self, kind: Type) -> Relation:
        if kind not in self._types:
            self._types[kind] = Relation((name,) for name in self.problem.members(kind))
        return self._types[kind]

    def spend(self, work: int) -> None:
        """Count work, and now and then look at the clock."""
        before, self.work = self.work, self.work + work
        if before >> 10 != self.work >> 10:
            self.deadline.check()

    def count(self, calls: int, action: Action) -> None:
        self._count += calls
        if self._count > MAX_ROWS:
            raise InputError(
                f"{self.problem.source}: the problem is past the limit of {MAX_ROWS:,} ground "
                f'actions, reached in "{action.name}".'
            )

    def _saturate(self) -> Iterator[None]:
        """Semi-naive evaluation, with a pause after each piece of a join."""
        waiting: dict[str, dict[Row, None]] = {}

        def apply(calls: Calls, pieces: Iterable[list[Row]]) -> Iterator[None]:
            for rows in pieces:
                for predicate, arguments in calls.adds if rows else ():
                    added = zip(map(arguments, rows), repeat(None))
                    waiting.setdefault(predicate, {}).update(added)
                yield

        while self._unjoined:
            calls = self._unjoined.popleft()
            for place, (relation, _) in enumerate(calls.needs):
                self._users.setdefault(relation, []).append((calls, place))
            yield from apply(calls, calls.find())
        # One predicate at a time, so that a call is found once: when its last fact arrives.
        while waiting:
            predicate = next(iter(waiting))
            relation = self.relation(predicate)
            delta = Relation(relation.extend(waiting.pop(predicate), self.deadline))
            for calls, place in self._users.get(relation, ()) if delta.rows else ():
                yield from apply(calls, calls.find(place, delta))
