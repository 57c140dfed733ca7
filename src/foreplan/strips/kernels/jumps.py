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
    trial = work.trial
    for _ in range(_LONGEST):
        if not _is_under_way(task, work, before, state, operator) or not applicable(
            task, state, operator
        ):
            break
        arena[WORK] += task.effort
        copy(trial, state, task.size)
        link = new_link(arena, parent, operator) if apply(task, trial, operator) else 0
        if link == 0:
            break
        copy(state, trial, task.size)
        parent = link
    return parent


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
