"""How often a step must be repeated to meet a comparison (Scala, Haslum and Thiébaux, 2016).

These are estimates, in floating point. They order the search and never rule a state out.
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import copy, has, ints, longs, span
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.numbers import evaluate, restore, update
from foreplan.strips.kernels.rational import Rational
from foreplan.strips.kernels.table import GAINS, TESTS, cells, first_cell, records
from foreplan.strips.kernels.task import Task

MOST_REPETITIONS = 1 << 20


class Subgoals(NamedTuple):
    """Lists by fact begin at the first comparison."""

    test: Longs
    """Each comparison's offset in the table."""
    gains: Longs
    """For each item of `task.add`, the offset in the table of its gain; 0 if that varies."""
    sums: Longs
    """The value of each comparison's sum in the state in hand."""
    trial: Longs
    rule: Ints


def new_subgoals(arena: Longs, task: Task) -> Subgoals:
    table, fact_of, count = task.numbers.table, task.numbers.fact_of, task.stored - task.compared
    test, offsets = longs(arena, count), longs(arena, count)
    for record in range(records(table, TESTS)):
        at = first_cell(table, TESTS, record)
        if fact_of[table[at]] != 0:
            test[fact_of[table[at]] - task.compared] = at
    operators = task.goal if count > 0 else 0
    gains = longs(arena, task.add.start[operators])
    for operator in range(operators):
        listed = cells(table, GAINS, task.origin[operator], 3)
        for at in listed:
            if fact_of[table[at]] != 0:
                offsets[fact_of[table[at]] - task.compared] = at + 1
        for place in span(task.add, operator):
            if task.compared <= task.add.items[place] < task.stored:
                offset = offsets[task.add.items[place] - task.compared]
                gains[place] = offset if listed.start < offset < listed.stop else 0
    return Subgoals(test, gains, longs(arena, 2 * count), longs(arena, task.size), ints(arena, 1))


def measure(task: Task, work: Subgoals, state: Longs) -> None:
    """Note how far each comparison is from holding, for `repetitions`."""
    copy(work.trial, state, task.size)
    for index in range(task.stored - task.compared):
        if not has(state, task.compared + index):
            value = evaluate(task.numbers, state, task.numbers.table[work.test[index] + 1])
            work.sums[2 * index], work.sums[2 * index + 1] = value


def repetitions(task: Task, work: Subgoals, state: Longs, operator: int, place: int) -> int:
    """For the comparison at a place in `task.add`, which does not hold in the state."""
    numbers, table, index = task.numbers, task.numbers.table, task.add.items[place] - task.compared
    if work.sums[2 * index + 1] == 0:
        return 1
    gap = -_approximate((work.sums[2 * index], work.sums[2 * index + 1]))
    if work.gains[place] != 0:
        gain = _approximate((table[work.gains[place]], table[work.gains[place] + 1]))
    else:
        work.rule[0], gain, overflow = task.origin[operator], 0.0, numbers.overflow[0]
        if update(numbers, work.trial, work.rule, 1):
            after = evaluate(numbers, work.trial, table[work.test[index] + 1])
            gain = gap + _approximate(after) if after[1] != 0 else 0.0
        numbers.overflow[0] = overflow
        restore(numbers, work.trial, state, work.rule[0])
        if gain <= 0:
            # Other steps must first make this one useful.
            return int(min(gap, MOST_REPETITIONS)) + 2
    needed = min(gap / gain, MOST_REPETITIONS)
    strict = table[work.test[index] + 2] != 0
    return int(needed + 1e-9) + 1 if strict else max(int(needed + 1 - 1e-9), 1)


def _approximate(value: Rational) -> float:
    return float(value[0]) / float(value[1])
