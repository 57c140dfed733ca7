"""One action's evidence by column: for each lifted fact, the set of calls as an integer's bits."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import reduce
from operator import or_

from foreplan.learning.history import History, Reading, Sample
from foreplan.learning.lifting import Lifted, Term, equalities, readings

Rows = int
Claim = tuple[Lifted, bool]
"""A lifted fact, and whether it holds."""

WRONG_LINES = 0.1
"""The share of an action's lines that may be wrong without changing its rule."""
WRONG_TWICE = 0.02
"""The same for what two neighbouring states agree on, once the log has shown errors."""


class Table:
    def __init__(
        self, history: History, constants: Collection[str] | None, usable: Callable[[Lifted], bool]
    ) -> None:
        self.samples, weights = zip(*history.weighted(), strict=True)
        self.all: Rows = (1 << len(weights)) - 1
        self.first_recent = len(weights) - len(history.recent)
        # One set of rows for each binary digit of the weights turns a sum into a few bit counts.
        digits = range(max(weights).bit_length())
        self._digits = [(at, _rows(weight >> at & 1 for weight in weights)) for at in digits]
        read = [_read(sample, constants) for sample in self.samples]
        self.before = _columns([one.before for one in read], usable)
        self.gained = _columns([one.gained for one in read], usable)
        self.lost = _columns([one.lost for one in read], usable)
        self.stray = _rows(one.stray for one in read)
        self.succeeded = _rows(sample.success for sample in self.samples)
        self.chained = _rows(sample.chained for sample in self.samples)
        self.changed = union([*self.gained.values(), *self.lost.values()])

    def weight(self, rows: Rows) -> int:
        """How many calls these rows stand for."""
        return sum([(rows & digit).bit_count() << at for at, digit in self._digits])

    def holds(self, claim: Claim) -> Rows:
        rows = self.before.get(claim[0], 0)
        return rows if claim[1] else self.all & ~rows

    def after(self, atom: Lifted) -> Rows:
        return self.before.get(atom, 0) & ~self.lost.get(atom, 0) | self.gained.get(atom, 0)

    def changes(self, claim: Claim) -> Rows:
        """Where the call made the claim true."""
        return (self.gained if claim[1] else self.lost).get(claim[0], 0)

    def equal(self, first: Term, second: Term) -> Rows:
        if first == second:
            return self.all
        return self.before.get(("=", first, second), 0) | self.before.get(("=", second, first), 0)

    def among(self, atom: Lifted, others: Iterable[Lifted]) -> Rows:
        """Where the atom names the same fact as one of the others."""
        found = 0
        for other in others:
            if other[0] == atom[0]:
                rows = self.all
                for first, second in zip(atom[1:], other[1:], strict=False):
                    rows &= self.equal(first, second)
                found |= rows
        return found

    def excusable(self, exceptions: Rows, rows: Rows, doubtful: Rows | None) -> bool:
        """Whether exceptions among the rows are few enough to be errors in the log.

        `doubtful` is where one wrong fact would explain an exception. It is None while the log
        has shown no errors: then a single step of an unbroken trace is believed.
        """
        if not exceptions:
            return True
        firm = exceptions & ~(doubtful or 0)
        if doubtful is None and firm & self.chained:
            return False
        total = self.weight(rows)
        if self.weight(firm & self.chained) > WRONG_TWICE * total:
            return False
        return self.weight(exceptions) <= WRONG_LINES * total + (total >= 3 and not firm)


def union(sets: Iterable[Rows]) -> Rows:
    return reduce(or_, sets, 0)


def each(rows: Rows) -> Iterator[int]:
    return (row for row in range(rows.bit_length()) if rows >> row & 1)


def _rows(flags: Iterable[int]) -> Rows:
    return sum(1 << row for row, flag in enumerate(flags) if flag)


def _read(sample: Sample, constants: Collection[str] | None) -> Reading:
    if sample.reading is None:
        arguments = sample.arguments
        known = None if constants is None else {*arguments, *constants}
        changed = sample.gained + sample.lost
        sample.reading = Reading(
            readings(sample.before, arguments, constants) + equalities(arguments),
            readings(sample.gained, arguments, constants),
            readings(sample.lost, arguments, constants),
            known is not None and not all(known.issuperset(fact[1:]) for fact in changed),
        )
    return sample.reading


def _columns(rows: list[list[Lifted]], usable: Callable[[Lifted], bool]) -> dict[Lifted, Rows]:
    # Most of a tool world's facts are the same in every row, and sets deal with those at once.
    everywhere = set(rows[0]).intersection(*rows[1:])
    columns = dict.fromkeys(everywhere, (1 << len(rows)) - 1)
    for row, atoms in enumerate(rows):
        bit = 1 << row
        for atom in set(atoms) - everywhere:
            columns[atom] = columns.get(atom, 0) | bit
    return {atom: found for atom, found in columns.items() if usable(atom)}
