"""Action elimination (Nakhost and Müller, 2010)."""

from foreplan.strips.kernels.arena import STOP, copy, longs
from foreplan.strips.kernels.machine import Longs, view
from foreplan.strips.kernels.task import Task, applicable, apply

# The effort is the square of a plan's length, and numbers make plans of many thousand steps.
_NUMERIC_EFFORT = 200_000_000


def shorten(arena: Longs, task: Task, plan: int) -> None:
    """Drop each step that the goal can do without, and with it the steps that then fail."""
    steps = view(arena, plan + 1, arena[plan])
    before, state = longs(arena, task.size), longs(arena, task.size)
    length, effort = -1, 0
    while length != arena[plan]:
        length = arena[plan]
        copy(before, task.init, task.size)
        index = 0
        while index < arena[plan] and arena[STOP] == 0 and effort < _NUMERIC_EFFORT:
            copy(state, before, task.size)
            # To drop a step that repeats the one before is to drop that one, which was tried.
            possible = index == 0 or steps[index] != steps[index - 1]
            if possible and task.size > task.words:
                effort += (arena[plan] - index) * task.effort
            for later in range(index + 1, arena[plan] if possible else 0):
                if applicable(task, state, steps[later]) and not apply(task, state, steps[later]):
                    possible = False
                    break
            if not possible or not applicable(task, state, task.goal):
                apply(task, before, steps[index])
                index += 1
                continue
            copy(state, before, task.size)
            kept = index
            for later in range(index + 1, arena[plan]):
                if applicable(task, state, steps[later]):
                    apply(task, state, steps[later])
                    steps[kept] = steps[later]
                    kept += 1
            arena[plan] = kept


def plan_cost(arena: Longs, task: Task, plan: int) -> int:
    total = 0
    for step in range(plan + 1, plan + 1 + arena[plan]):
        total += task.cost[arena[step]]
    return total
