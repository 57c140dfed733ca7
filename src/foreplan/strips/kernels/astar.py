"""A* with LM-cut, looking only for plans cheaper than one in hand."""

from foreplan.strips.kernels.arena import EXPANDED, WORK, copy, halted, ints, longs, take
from foreplan.strips.kernels.heap import HEAP, SIZE, pop, push
from foreplan.strips.kernels.lmcut import lm_cut, new_cutter
from foreplan.strips.kernels.machine import Longs
from foreplan.strips.kernels.nodes import (
    FIELDS,
    OPERATOR,
    PARENT,
    intern,
    new_nodes,
    path_to,
    state_of,
)
from foreplan.strips.kernels.task import Task, applicable, apply, successors

_COST = FIELDS
_ESTIMATE = FIELDS + 1
_JUDGED = FIELDS + 2
_CLOSED = FIELDS + 3


def astar(arena: Longs, task: Task, bound: int) -> int:
    """The offset of a cheapest plan. It is 0 if none costs less than `bound`, or if halted.

    A node waits under its parent's estimate and is judged only when it comes first, which spares
    the heuristic for most of the last layer. LM-cut is not consistent, so nodes can reopen.
    """
    cutter, nodes = new_cutter(arena, task), new_nodes(arena, task.size, _CLOSED + 1)
    child, facts, steps = longs(arena, task.size), ints(arena, task.facts), ints(arena, task.goal)
    heap = take(arena, HEAP)
    root, _ = intern(arena, nodes, task.init)
    if bound > 0:
        push(arena, heap, 0, -root)  # Negated, so that ties go to the newest node.
    while arena[heap + SIZE] > 0 and not halted(arena):
        total, node = pop(arena, heap)
        node = -node
        cost, state = arena[node + _COST], state_of(arena, nodes, node)
        if arena[node + _CLOSED] != 0 or total != cost + arena[node + _ESTIMATE]:
            continue
        if arena[node + _JUDGED] == 0:
            estimate = lm_cut(arena, task, cutter, state, bound - cost)
            arena[node + _JUDGED] = cost + estimate < bound
            if estimate > arena[node + _ESTIMATE]:
                arena[node + _ESTIMATE] = estimate
                if cost + estimate < bound:
                    push(arena, heap, cost + estimate, -node)
                continue
        if applicable(task, state, task.goal):
            return path_to(arena, node)
        arena[node + _CLOSED] = 1
        arena[EXPANDED] += 1
        for index in range(successors(task, state, facts, steps)):
            operator = steps[index]
            arena[WORK] += task.effort
            onward = cost + task.cost[operator]
            if onward >= bound:
                continue
            copy(child, state, task.size)
            if not apply(task, child, operator):
                continue
            other, new = intern(arena, nodes, child)
            if other == 0:
                break
            if new or onward < arena[other + _COST]:
                arena[other + PARENT], arena[other + OPERATOR] = node, operator
                arena[other + _COST], arena[other + _CLOSED] = onward, 0
                arena[other + _ESTIMATE] = max(arena[other + _ESTIMATE], total - onward)
                if onward + arena[other + _ESTIMATE] < bound:
                    push(arena, heap, onward + arena[other + _ESTIMATE], -other)
    return 0
