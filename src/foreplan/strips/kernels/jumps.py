"""Repeating a step until it has met a comparison, without judging the states on the way.

One step towards a number often leaves the estimate as it was (Scala et al., 2020).
"""

from foreplan.strips.kernels.arena import WORK, copy, has, span
from foreplan.strips.kernels.machine import Longs
from foreplan.strips.kernels.nodes import new_link
from foreplan.strips.kernels.subgoals import Subgoals
from foreplan.strips.kernels.task import Task, applicable, apply

_LONGEST = 1000


def jump(
    arena: Longs,
    task: Task,
    work: Subgoals,
    before: Longs,
    state: Longs,
    parent: int,
    operator: int,
) -> int:
    """Go on from `state`, which the operator made of `before`, and return its last parent."""
    for _ in range(_LONGEST):
        if not _is_under_way(task, work, before, state, operator) or not applicable(
            task, state, operator
        ):
            break
        link = extend_path(arena, task, work.trial, state, parent, operator)
        if link == parent:
            break
        parent = link
    return parent


def extend_path(
    arena: Longs, task: Task, trial: Longs, state: Longs, end: int, operator: int
) -> int:
    """Take an applicable step in `state`, and return the path's new end. `trial` is scratch.

    If the step is undefined or memory is full, the state and the end stay as they were.
    """
    arena[WORK] += task.effort
    copy(trial, state, task.size)
    link = new_link(arena, end, operator) if apply(task, trial, operator) else 0
    if link == 0:
        return end
    copy(state, trial, task.size)
    return link


def _is_under_way(task: Task, work: Subgoals, before: Longs, state: Longs, operator: int) -> bool:
    """Whether the operator draws steadily nearer to some comparison, and has met none yet."""
    unmet = False
    for at in span(task.add, operator):
        fact = task.add.items[at]
        if task.compared <= fact < task.stored and not has(before, fact):
            if has(state, fact):
                return False
            unmet |= work.gains[at] != 0
    return unmet
