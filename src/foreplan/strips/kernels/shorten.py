"""Action elimination (Nakhost and Müller, 2010)."""

from foreplan.strips.kernels.arena import STOP, copy, has, ints, longs, span
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.task import Task, applicable, apply, conditional_effects, rule_at

# At worst the effort is the square of a plan's length.
_EFFORT = 400_000_000


def shorten(arena: Longs, task: Task, plan: int) -> None:
    """Drop each step that the goal can do without, and with it the steps that then fail."""
    steps = view(arena, plan + 1, arena[plan])
    before, state = longs(arena, task.size), longs(arena, task.size)
    length, effort, needed = -1, 0, _indispensable(arena, task, plan)
    while length != arena[plan]:
        length = arena[plan]
        copy(before, task.init, task.size)
        index = 0
        while index < arena[plan] and arena[STOP] == 0 and effort < _EFFORT:
            copy(state, before, task.size)
            # To drop a step that repeats the one before is to drop that one, which was tried.
            possible = needed[steps[index]] == 0 and (
                index == 0 or steps[index] != steps[index - 1]
            )
            for later in range(index + 1, arena[plan] if possible else 0):
                effort += task.effort
                if applicable(task, state, steps[later]):
                    possible = apply(task, state, steps[later])
                else:
                    possible = needed[steps[later]] == 0
                if not possible:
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


def _indispensable(arena: Longs, task: Task, plan: int) -> Ints:
    """Mark the steps that alone make what the goal or a marked step needs (Med and Chrpa, 2022)."""
    makers, needed = ints(arena, task.facts), ints(arena, task.goal + 1)
    for step in range(plan + 1, plan + 1 + arena[plan]):
        effects = conditional_effects(task, arena[step])
        for turn in range(effects.start - 1, effects.stop):
            for at in span(task.add, rule_at(task, arena[step], effects, turn)):
                makers[task.add.items[at]] = (
                    arena[step] + 1 if makers[task.add.items[at]] == 0 else -1
                )
    needed[task.goal] = 1
    for index in range(arena[plan], -1, -1):
        operator = task.goal if index == arena[plan] else arena[plan + 1 + index]
        for at in span(task.pre, operator) if needed[operator] != 0 else range(0):
            fact = task.pre.items[at]
            if fact < task.basic and makers[fact] > 0 and not has(task.init, fact):
                needed[makers[fact] - 1] = 1
    return needed


def plan_cost(arena: Longs, task: Task, plan: int) -> int:
    total = 0
    for step in range(plan + 1, plan + 1 + arena[plan]):
        total += task.cost[arena[step]]
    return total
