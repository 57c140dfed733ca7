"""Numeric fluents in a state: two words for each slot, after the bits of its facts."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import OVERFLOW, drop, ints, longs, put
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.rational import (
    Rational,
    has_overflowed,
    inverse,
    plus,
    reduced,
    times,
)
from foreplan.strips.kernels.table import (
    ADD,
    PRODUCTS,
    READERS,
    SET,
    SUMS,
    TESTS,
    UPDATES,
    cells,
    first_cell,
    records,
)


class Numbers(NamedTuple):
    table: Longs
    first: int
    """The word of a state at which its values begin."""
    slots: int
    fact_of: Ints
    """Each literal's fact, or 0."""
    overflow: Longs
    """The arena's cell that says whether a state was lost to an overflow."""
    amounts: Longs
    kinds: Ints
    """Scratch: how the step in hand has changed each slot."""


def new_numbers(arena: Longs, table: Longs, first: int, fact_of: Ints) -> Numbers:
    slots, updates = records(table, READERS), 0
    for rule in range(records(table, UPDATES)):
        updates += len(cells(table, UPDATES, rule, 3))
    amounts, kinds = longs(arena, 2 * updates), ints(arena, slots)
    return Numbers(table, first, slots, fact_of, view(arena, OVERFLOW, 1), amounts, kinds)


def value_at(numbers: Numbers, state: Longs, slot: int) -> Rational:
    return state[numbers.first + 2 * slot], state[numbers.first + 2 * slot + 1]


def evaluate(numbers: Numbers, state: Longs, record: int) -> Rational:
    """The value of one of the table's sums."""
    table = numbers.table
    start = first_cell(table, SUMS, record)
    if table[start + 1] == 0:
        return 0, 0
    total = table[start], 1
    for at in range(start + 2, first_cell(table, SUMS, record + 1), 2):
        total = plus(total, times(value_at(numbers, state, table[at]), (table[at + 1], 1)))
    return total if table[start + 1] == 1 else times(total, (1, table[start + 1]))


def is_number(numbers: Numbers, value: Rational) -> bool:
    """An overflow is noted, since the state that it costs might have led to the goal."""
    if has_overflowed(value):
        numbers.overflow[0] = 1
    return value[1] != 0


def update(numbers: Numbers, state: Longs, rules: Ints, count: int) -> bool:
    """Make the updates of the rules that fire in one step. If that fails, the state is spoilt."""
    table, amounts, size = numbers.table, numbers.amounts, 0
    for index in range(count):
        for at in cells(table, UPDATES, rules[index], 3):
            amounts[size], amounts[size + 1] = evaluate(numbers, state, table[at + 2])
            numbers.kinds[table[at]] = 0
            size += 2
    size = 0
    for index in range(count):
        for at in cells(table, UPDATES, rules[index], 3):
            slot, kind, value = table[at], table[at + 1], (amounts[size], amounts[size + 1])
            size += 2
            if numbers.kinds[slot] != 0 and (kind == SET or numbers.kinds[slot] != kind):
                return False
            numbers.kinds[slot] = kind
            if kind != SET:
                old = value_at(numbers, state, slot)
                value = plus(old, value) if kind == ADD else times(old, value)
            if not is_number(numbers, value):
                return False
            _store(numbers, state, slot, value)
    for product in range(records(table, PRODUCTS)):
        at = first_cell(table, PRODUCTS, product)
        left, right = (
            evaluate(numbers, state, table[at + 1]),
            evaluate(numbers, state, table[at + 2]),
        )
        value = times(left, inverse(right) if table[at + 3] != 0 else right)
        if has_overflowed(value):
            return is_number(numbers, value)
        _store(numbers, state, table[at], value)
    return True


def restore(numbers: Numbers, state: Longs, before: Longs, rule: int) -> None:
    """Undo a rule's updates, at less cost than a copy."""
    table = numbers.table
    for at in cells(table, UPDATES, rule, 3):
        _store(numbers, state, table[at], value_at(numbers, before, table[at]))
    for product in range(records(table, PRODUCTS)):
        slot = table[first_cell(table, PRODUCTS, product)]
        _store(numbers, state, slot, value_at(numbers, before, slot))


def compare(numbers: Numbers, state: Longs, rules: Ints, count: int) -> bool:
    """Set the bits of the comparisons that those updates touch. False on an overflow."""
    table, fits = numbers.table, True
    for index in range(count):
        for at in cells(table, UPDATES, rules[index], 3):
            fits &= _compare_readers(numbers, state, table[at])
    for product in range(records(table, PRODUCTS)):
        fits &= _compare_readers(numbers, state, table[first_cell(table, PRODUCTS, product)])
    return fits


def _store(numbers: Numbers, state: Longs, slot: int, value: Rational) -> None:
    state[numbers.first + 2 * slot], state[numbers.first + 2 * slot + 1] = reduced(value)


def _compare_readers(numbers: Numbers, state: Longs, slot: int) -> bool:
    table = numbers.table
    for place in cells(table, READERS, slot, 1):
        at = first_cell(table, TESTS, table[place])
        fact = numbers.fact_of[table[at]]
        if fact == 0:
            continue
        value = evaluate(numbers, state, table[at + 1])
        if has_overflowed(value):
            return is_number(numbers, value)
        # Only the numerator's sign matters, and a strict test asks for 1 or more.
        if value[0] >= table[at + 2] if value[1] != 0 else table[at + 3] != 0:
            put(state, fact)
        else:
            drop(state, fact)
    return True
