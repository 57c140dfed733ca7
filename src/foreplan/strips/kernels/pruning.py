"""The successors that a search need try: none of two that are alike, and no known dead end."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import WORK, Lists, copy, ints, span
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.pairs import Matrix, row
from foreplan.strips.kernels.symmetry import (
    Symmetry,
    find_twins,
    is_redundant,
    new_symmetry,
    touched_objects,
)
from foreplan.strips.kernels.task import Task, apply, successors


class Pruning(NamedTuple):
    pairs: Matrix
    """The pairs of facts that can hold on the way to the goal."""
    symmetry: Symmetry
    touched: Lists
    facts: Ints
    steps: Ints
    """What `useful_steps` found."""


def new_pruning(arena: Longs, task: Task, pairs: Matrix) -> Pruning:
    symmetry = new_symmetry(arena, task)
    touched = touched_objects(arena, task, symmetry)
    return Pruning(pairs, symmetry, touched, ints(arena, task.facts), ints(arena, task.goal))


def useful_steps(
    arena: Longs, task: Task, pruning: Pruning, state: Longs, chosen: Longs, stamp: int
) -> int:
    """List applicable operators in `pruning.steps`, and count them.

    One that is marked with a `stamp` other than 0 in `chosen` is listed even if it is redundant.
    """
    steps = pruning.steps
    count = successors(arena, task, state, pruning.facts, steps)
    if pruning.symmetry.objects == 0:
        return count
    find_twins(arena, pruning.symmetry, state)
    arena[WORK] += 2 * count
    kept = 0
    for index in range(count):
        marked = stamp != 0 and chosen[steps[index]] == stamp
        if marked or not is_redundant(pruning.symmetry, pruning.touched, steps[index]):
            steps[kept] = steps[index]
            kept += 1
    return kept


def advance(
    arena: Longs, task: Task, pairs: Matrix, before: Longs, operator: int, state: Longs
) -> bool:
    """Make the successor in `state`. False if it is undefined, or a dead end by the pairs."""
    arena[WORK] += task.effort
    copy(state, before, task.size)
    if not apply(task, state, operator):
        return False
    clash = 0
    for place in span(task.add, operator) if pairs.stride != 0 else range(0):
        if task.add.items[place] < task.basic:
            partners = row(pairs, task.add.items[place])
            for at in range(task.words):
                clash |= state[at] & ~partners[at]
    return clash == 0
