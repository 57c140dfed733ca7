"""Which pairs of facts can hold together on the way to the goal.

This is h² reachability (Haslum and Geffner, 2000), forwards from the start and then backwards from
the goal (Alcázar and Torralba, 2015). Of ADL it takes the hopeful view: every choice is met, and a
conditional effect happens or not, whichever helps. It takes derived facts and comparisons to hold
whenever they are needed.
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import (
    STOP,
    Lists,
    copy,
    drop,
    has,
    has_room,
    ints,
    longs,
    members,
    put,
    span,
)
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.task import (
    Task,
    change,
    conditional_effects,
    is_step,
    put_adds,
    rule_at,
)

_MAX_WORDS = 1_000_000


class Matrix(NamedTuple):
    """A bit set for each fact. With a stride of 0, all share one."""

    cells: Longs
    stride: int
    words: int


class Sweeps(NamedTuple):
    """A fixed point in the making."""

    pairs: Matrix
    changed_in: Ints
    """The last sweep in which each fact's row grew."""
    new: Longs
    listed: Ints


def analysis_limit(task: Task) -> int:
    """An analysis that needs more word operations than this is given up."""
    entries = task.pre.start[task.goal + 1] + task.add.start[task.goal + 1]
    return min(1_000_000 + 1000 * entries, 200_000_000)


def new_matrix(arena: Longs, task: Task) -> Matrix:
    """Zeros; the stride is 0 if the task is too large for a row each."""
    size = task.facts * task.words
    if size > _MAX_WORDS or not has_room(arena, 4 * size):
        return Matrix(longs(arena, task.words), 0, task.words)
    return Matrix(longs(arena, size), task.words, task.words)


def row(matrix: Matrix, fact: int) -> Longs:
    return view(matrix.cells, fact * matrix.stride, matrix.words)


def possible_pairs(arena: Longs, task: Task) -> Matrix:
    """A pair that is left out holds in no state of any plan. If that is too costly, none is."""
    forward = _new_sweeps(arena, task)
    if forward.pairs.stride == 0 or not _progress(arena, task, forward):
        everything = longs(arena, task.words)
        for at in range(task.words):
            everything[at] = -1
        return Matrix(everything, 0, task.words)
    backward = _new_sweeps(arena, task)
    finished = backward.pairs.stride != 0 and _regress(arena, task, forward.pairs, backward)
    pairs, computed = backward.pairs if finished else forward.pairs, longs(arena, task.words)
    for fact in range(task.basic, task.stored):
        put(computed, fact)
    for fact in range(task.basic):
        _widen(row(pairs, fact), computed, forward.new, task.words)
    return pairs


def compatible(task: Task, pairs: Matrix, facts: Lists, operator: int, found: Longs) -> bool:
    """Whether the operator's facts can hold together; if so `found` has what may hold with them."""
    for at in range(task.words):
        found[at] = -1
    for place in span(facts, operator):
        if facts.items[place] < task.basic:
            _narrow(found, row(pairs, facts.items[place]), task.words)
    return _all_among(task, facts, operator, found)


def possible_after(task: Task, pairs: Matrix, operator: int, found: Longs) -> bool:
    """Whether the operator can ever apply; if so `found` has what may hold after it."""
    if not compatible(task, pairs, task.pre, operator, found):
        return False
    change(task, found, operator)
    for place in conditional_effects(task, operator):
        put_adds(task, found, task.users.items[place])
    return True


def possible_before(task: Task, pairs: Matrix, operator: int, undone: Longs, found: Longs) -> bool:
    """Whether what the operator leaves true can hold together; if so `found` has what may have
    held before it. `undone` is scratch.
    """
    for at in range(task.words):
        undone[at] = 0
    effects = conditional_effects(task, operator)
    for turn in range(effects.start - 1, effects.stop):
        for place in span(task.delete, rule_at(task, operator, effects, turn)):
            if task.delete.items[place] < task.basic:
                put(undone, task.delete.items[place])
    if not compatible(task, pairs, task.add, operator, found):
        return False
    for place in span(task.pre, operator):
        if task.pre.items[place] < task.basic and not has(undone, task.pre.items[place]):
            _narrow(found, row(pairs, task.pre.items[place]), task.words)
    for at in range(task.words):
        found[at] |= undone[at]
    return _all_among(task, task.pre, operator, found)


def effort_due(task: Task, facts: Lists, operator: int, changed_in: Ints, sweep: int) -> int:
    """What it takes to redo an operator in a fixed-point sweep: 0 if none of its facts changed."""
    for place in span(facts, operator):
        if changed_in[facts.items[place]] >= sweep - 1:
            return task.words * (len(span(task.pre, operator)) + len(span(task.add, operator)))
    return 0


def _new_sweeps(arena: Longs, task: Task) -> Sweeps:
    facts = task.facts
    pairs = new_matrix(arena, task)
    return Sweeps(pairs, ints(arena, facts), longs(arena, task.words), ints(arena, facts))


def _progress(arena: Longs, task: Task, work: Sweeps) -> bool:
    """The pairs that can be reached from the start. False if that is too costly."""
    pairs, after = work.pairs, longs(arena, task.words)
    for index in range(members(task.init, task.words, work.listed)):
        copy(row(pairs, work.listed[index]), task.init, task.words)
    effort, sweep, last_change, limit = 0, 0, 0, analysis_limit(task)
    while last_change == sweep:
        sweep += 1
        for operator in range(task.goal):
            due = effort_due(task, task.pre, operator, work.changed_in, sweep)
            effort += 4 + due
            if due == 0:
                continue
            if effort > limit or arena[STOP] != 0:
                return False
            if not is_step(task, operator) or not possible_after(task, pairs, operator, after):
                continue
            effects = conditional_effects(task, operator)
            effort += 2 * task.words * len(effects)
            for turn in range(effects.start - 1, effects.stop):
                for place in span(task.add, rule_at(task, operator, effects, turn)):
                    if task.add.items[place] < task.basic:
                        new = _pair_up(work, task.add.items[place], after, sweep)
                        effort, last_change = effort + 4 * new, sweep if new > 0 else last_change
    return True


def _regress(arena: Longs, task: Task, reached: Matrix, work: Sweeps) -> bool:
    """Of the `reached` pairs, those from which the goal can be. False if that is too costly."""
    pairs, words = work.pairs, task.words
    before, allowed, undone = longs(arena, words), longs(arena, words), longs(arena, words)
    if not compatible(task, reached, task.pre, task.goal, before):
        return True
    for fact in range(task.basic, 64 * words):
        drop(before, fact)
    for index in range(members(before, words, work.listed)):
        copy(row(pairs, work.listed[index]), before, words)
        _narrow(row(pairs, work.listed[index]), row(reached, work.listed[index]), words)
    effort, sweep, last_change, limit = 0, 0, 0, analysis_limit(task)
    while last_change == sweep:
        sweep += 1
        for operator in range(task.goal - 1, -1, -1):
            due = effort_due(task, task.add, operator, work.changed_in, sweep)
            due = due or effort_due(task, task.pre, operator, work.changed_in, sweep)
            effort += 8 + 2 * due
            if due == 0 or not is_step(task, operator):
                continue
            if effort > limit or arena[STOP] != 0:
                return False
            if not possible_before(task, pairs, operator, undone, before):
                continue
            if not compatible(task, reached, task.pre, operator, allowed):
                continue
            _narrow(before, allowed, words)
            _narrow(undone, before, words)
            # A pair with no fact that the step may undo still holds after it, and so is known.
            effects = conditional_effects(task, operator)
            effort += 2 * words * len(effects)
            for turn in range(effects.start - 1, effects.stop):
                for place in span(task.delete, rule_at(task, operator, effects, turn)):
                    fact = task.delete.items[place]
                    if fact < task.basic and has(undone, fact):
                        copy(allowed, before, words)
                        _narrow(allowed, row(reached, fact), words)
                        new = _pair_up(work, fact, allowed, sweep)
                        effort, last_change = effort + 4 * new, sweep if new > 0 else last_change
    return True


def _pair_up(work: Sweeps, fact: int, partners: Longs, sweep: int) -> int:
    """Note that the fact can hold with each partner. Returns how many of those pairs are new."""
    pairs = work.pairs
    if not _widen(row(pairs, fact), partners, work.new, pairs.words):
        return 0
    work.changed_in[fact], count = sweep, members(work.new, pairs.words, work.listed)
    for index in range(count):
        put(row(pairs, work.listed[index]), fact)
        work.changed_in[work.listed[index]] = sweep
    return count


def _all_among(task: Task, facts: Lists, operator: int, found: Longs) -> bool:
    for place in span(facts, operator):
        if facts.items[place] < task.basic and not has(found, facts.items[place]):
            return False
    return True


def _narrow(known: Longs, allowed: Longs, words: int) -> None:
    for at in range(words):
        known[at] &= allowed[at]


def _widen(known: Longs, more: Longs, new: Longs, words: int) -> bool:
    """Whether `more` adds anything to `known`. `new` has what it adds."""
    news = 0
    for at in range(words):
        new[at] = more[at] & ~known[at]
        known[at] |= more[at]
        news |= new[at]
    return news != 0
