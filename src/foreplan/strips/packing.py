"""A task's numbers, strata and symmetries, in the layout that `kernels.table` reads."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain
from math import lcm
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from foreplan.core.errors import InputError
from foreplan.domain.rules import Number, bits_of, decimal
from foreplan.strips.ground import GroundTask
from foreplan.strips.kernels import table as layout
from foreplan.strips.linear import Linear, Product
from foreplan.strips.symmetry import Orbits

if TYPE_CHECKING:
    from foreplan.strips.numeric import GroundNumbers

_Sections = list[list[Sequence[int]]]

_TABLES: WeakKeyDictionary[GroundTask, "array[int]"] = WeakKeyDictionary()


def table_of(task: GroundTask, orbits: Orbits | None) -> "array[int]":
    """With no orbits it is made once for each task, which may be searched from many states."""
    if orbits or task not in _TABLES:
        sections: _Sections = [[] for _ in range(layout.SECTIONS)]
        if task.axioms:
            sections[layout.STRATA] += task.axioms.strata
        if task.numbers:
            _add_numbers(task.numbers, sections, task.problem.source)
        if orbits:
            sections[layout.CLASSES : layout.IMAGES + 1] = (
                [orbits.classes],
                [*orbits.movable],
                [orbits.images],
            )
            return _packed(sections)
        _TABLES[task] = _packed(sections)
    return _TABLES[task]


def value_cells(values: Mapping[int, Number | None]) -> list[int] | None:
    """A numerator and a denominator for each. None if some value is too large for that."""
    if any(value and bits_of(value) > layout.BITS for value in values.values()):
        return None
    return [cell for value in values.values() for cell in _pair(value)]


def _pair(value: Number | None) -> tuple[int, int]:
    return (0, 0) if value is None else (value.numerator, value.denominator)


def _add_numbers(numbers: "GroundNumbers", sections: _Sections, source: str) -> None:
    slots = {quantity: slot for slot, quantity in enumerate(numbers.kept)}

    def check(values: Iterable[Number | None]) -> None:
        for value in values:
            if value and bits_of(value) > layout.BITS:
                shown = decimal(value) if bits_of(value) < 200 else "a number"
                raise InputError(
                    f"{source}: the search needs {shown}, which is past its limit of "
                    f"{layout.BITS} bits for a numerator or a denominator."
                )

    @cache
    def sum_of(linear: Linear | None) -> int:
        record = [0, 0]
        if linear:
            divisor = lcm(linear.constant.denominator, *[w.denominator for _, w in linear.weights])
            record = [int(linear.constant * divisor), divisor]
            for quantity, weight in linear.weights:
                record += slots[quantity], int(weight * divisor)
            check(record)
        sections[layout.SUMS].append(record)
        return len(sections[layout.SUMS]) - 1

    check(numbers.start.values())
    for quantity, slot in slots.items():
        if isinstance(product := numbers.quantities.all[quantity], Product):
            left, right, divides = product
            sections[layout.PRODUCTS].append((slot, sum_of(left), sum_of(right), divides))
    readers: list[list[int]] = [[] for _ in slots]
    for place, (literal, test) in enumerate(numbers.comparisons.tests.items()):
        record = literal, sum_of(test.linear), test.strict, test.if_undefined
        sections[layout.TESTS].append(record)
        for quantity, _ in test.linear.weights:
            readers[slots[quantity]].append(place)
    sections[layout.READERS] += readers
    for updates, gains in zip(numbers.updates, numbers.helps, strict=True):
        triples = [(slots[fluent], kind, sum_of(amount)) for fluent, kind, amount in updates]
        sections[layout.UPDATES].append(list(chain(*triples)))
        # A gain only guides the search, so one that is too large is taken as one that varies.
        fitting = [(c, gain) for c, gain in gains.items() if gain and bits_of(gain) <= layout.BITS]
        sections[layout.GAINS].append([n for c, gain in fitting for n in (c, *_pair(gain))])
    if numbers.metric:
        sections[layout.METRIC] += [sum_of(numbers.metric)], list(map(sum_of, numbers.prices))


def _packed(sections: _Sections) -> "array[int]":
    table = array("q", [0] * len(sections))
    for section, records in enumerate(sections):
        table[section] = len(table)
        table.append(len(records))
        table.extend(accumulate(map(len, records), initial=len(table) + len(records) + 1))
        table.extend(chain.from_iterable(records))
    return table
