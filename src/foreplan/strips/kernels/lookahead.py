"""Playing a long relaxed plan for real, as far as it goes (after Vidal, 2004).

To judge every state on a plan of n steps takes time in n². This takes time in n, for a plan that
may be somewhat longer.
"""

from foreplan.strips.kernels.arena import WORK, halted, has, span
from foreplan.strips.kernels.ff import Relaxation
from foreplan.strips.kernels.jumps import extend_path
from foreplan.strips.kernels.machine import Longs
from foreplan.strips.kernels.nodes import OPERATOR, PARENT
from foreplan.strips.kernels.task import Task, applicable, is_step

_REPAIRS_TRIED = 64


def look_ahead(
    arena: Longs, task: Task, work: Relaxation, goals: Longs, state: Longs, node: int
) -> tuple[int, int]:
    """Change the node's `state` by the steps of its relaxed plan, one goal after another.

    Returns the last step's parent and operator. The parent is 0 if no step was taken.
    """
    trail, cursors, link = work.waiting, work.counted, node
    trail[0], cursors[task.goal], depth = task.goal, task.pre.start[task.goal], 1
    while depth > 0 and not halted(arena):
        operator = trail[depth - 1]
        if cursors[operator] < task.pre.start[operator + 1]:
            fact = task.pre.items[cursors[operator]]
            cursors[operator] += 1
            supporter = work.supporter[fact]
            lacking = fact >= task.stored or not has(state, fact)
            if lacking and work.distance[fact] > 0 and work.chosen[supporter] == node:
                work.chosen[supporter] = 0
                trail[depth], cursors[supporter] = supporter, task.pre.start[supporter]
                depth += 1
            continue
        depth -= 1
        if not is_step(task, operator):
            continue
        for at in span(task.pre, operator):
            # An earlier step may have undone this need, or made it once when it is needed twice.
            fact = task.pre.items[at]
            first = task.makers.start[fact]
            for place in range(first, min(task.makers.start[fact + 1], first + _REPAIRS_TRIED)):
                if fact >= task.basic or has(state, fact):
                    break
                link = _take(arena, task, work, goals, state, link, task.makers.items[place])
        link = _take(arena, task, work, goals, state, link, operator)
    return (arena[link + PARENT], arena[link + OPERATOR]) if link != node else (0, 0)


def _take(
    arena: Longs, task: Task, work: Relaxation, goals: Longs, state: Longs, link: int, operator: int
) -> int:
    """Take the step if it applies and undoes no goal. Returns the end of the path."""
    arena[WORK] += 8
    if not is_step(task, operator) or not applicable(task, state, operator):
        return link
    for at in span(task.delete, operator):
        if (
            task.delete.items[at] < task.stored
            and has(goals, task.delete.items[at])
            and has(state, task.delete.items[at])
        ):
            return link
    return extend_path(arena, task, work.subgoals.trial, state, link, operator)
