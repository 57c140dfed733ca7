"""Which pairs of facts can hold together: h² reachability (Haslum and Geffner, 2000).

Of ADL it takes the hopeful view: every choice is met, and conditional effects only add. It takes
derived facts and comparisons to hold whenever they are needed.
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import STOP, copy, has, has_room, ints, longs, members, put, span
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.task import (
    Task,
    change,
    conditional_effects,
    is_step,
    put_adds,
)

# An analysis that needs more word operations than this is given up.
ANALYSIS_LIMIT = 400_000_000
_MAX_WORDS = 4_000_000


class Matrix(NamedTuple):
    """A bit set for each fact. With a stride of 0, all share one."""

    cells: Longs
    stride: int
    words: int


def new_matrix(arena: Longs, task: Task) -> Matrix:
    """Zeros; the stride is 0 if the task is too large for a row each."""
    size = task.facts * task.words
    if size > _MAX_WORDS or not has_room(arena, 4 * size):
        return Matrix(longs(arena, task.words), 0, task.words)
    return Matrix(longs(arena, size), task.words, task.words)


def row(matrix: Matrix, fact: int) -> Longs:
    return view(matrix.cells, fact * matrix.stride, matrix.words)


def possible_pairs(arena: Longs, task: Task) -> Matrix:
    """A pair that is left out never holds. If that is too costly to find, none is left out."""
    pairs = new_matrix(arena, task)
    if pairs.stride != 0 and _saturate(arena, task, pairs):
        return pairs
    everything = longs(arena, task.words)
    for at in range(task.words):
        everything[at] = -1
    return Matrix(everything, 0, task.words)


def possible_after(task: Task, pairs: Matrix, operator: int, found: Longs) -> bool:
    """Whether the operator can ever apply; if so `found` has what may hold after it."""
    for at in range(task.words):
        found[at] = -1
    for place in span(task.pre, operator):
        if task.pre.items[place] < task.basic:
            others = row(pairs, task.pre.items[place])
            for at in range(task.words):
                found[at] &= others[at]
    for place in span(task.pre, operator):
        if task.pre.items[place] < task.basic and not has(found, task.pre.items[place]):
            return False
    change(task, found, operator)
    for place in conditional_effects(task, operator):
        put_adds(task, found, task.users.items[place])
    return True


def effort_due(task: Task, operator: int, changed_in: Ints, sweep: int) -> int:
    """What it takes to redo an operator in a fixed-point sweep: 0 if no precondition changed."""
    for place in span(task.pre, operator):
        if changed_in[task.pre.items[place]] >= sweep - 1:
            return task.words * (len(span(task.pre, operator)) + len(span(task.add, operator)))
    return 0


def _saturate(arena: Longs, task: Task, pairs: Matrix) -> bool:
    after, new = longs(arena, task.words), longs(arena, task.words)
    listed, changed_in = ints(arena, task.facts), ints(arena, task.facts)
    for index in range(members(task.init, task.words, listed)):
        copy(row(pairs, listed[index]), task.init, task.words)
    effort, sweep, last_change = 0, 0, 0
    while last_change == sweep:
        sweep += 1
        for operator in range(task.goal):
            due = effort_due(task, operator, changed_in, sweep)
            effort += 4 + due
            if due == 0:
                continue
            if effort > ANALYSIS_LIMIT or arena[STOP] != 0:
                return False
            if not is_step(task, operator) or not possible_after(task, pairs, operator, after):
                continue
            effects = conditional_effects(task, operator)
            effort += 2 * task.words * len(effects)
            for turn in range(effects.start - 1, effects.stop):
                rule = operator if turn < effects.start else task.users.items[turn]
                for place in span(task.add, rule):
                    made = task.add.items[place]
                    if made < task.basic and _widen(row(pairs, made), after, new, task.words):
                        changed_in[made] = last_change = sweep
                        for index in range(members(new, task.words, listed)):
                            put(row(pairs, listed[index]), made)
                            changed_in[listed[index]] = sweep
    return True


def _widen(known: Longs, more: Longs, new: Longs, words: int) -> bool:
    """Whether `more` adds anything to `known`. `new` has what it adds."""
    news = 0
    for at in range(words):
        new[at] = more[at] & ~known[at]
        known[at] |= more[at]
        news |= new[at]
    return news != 0
