"""A second search for a cheaper plan: weighted A* over the steps of FF's relaxed plans.

The first search takes any kind of progress, which finds a plan soon but often a wasteful one.
This one is incomplete and proves nothing.
"""

from foreplan.strips.kernels.arena import EXPANDED, halted, longs, take
from foreplan.strips.kernels.ff import new_relaxation, relaxed_plan
from foreplan.strips.kernels.heap import HEAP, SIZE, pop, push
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
from foreplan.strips.kernels.pruning import Pruning, advance
from foreplan.strips.kernels.task import Task, applicable, successors

_WEIGHT = 3

_COST = FIELDS
_STEPS = FIELDS + 1


def cheaper_plan(arena: Longs, task: Task, pruning: Pruning, bound: int) -> int:
    """The offset of a plan that costs less than `bound`, or 0.

    A node waits as if its step had shortened the relaxed plan. If it has not, it waits again.
    """
    relaxation, child = new_relaxation(arena, task), longs(arena, task.size)
    nodes = new_nodes(arena, task.size, _STEPS + 1, pruning.symmetry)
    heap = take(arena, HEAP)
    root, _ = intern(arena, nodes, task.init)
    push(arena, heap, 0, -root)
    while arena[heap + SIZE] > 0 and not halted(arena):
        hoped, node = pop(arena, heap)
        node = -node
        state = state_of(arena, nodes, node)
        if applicable(task, state, task.goal):
            return path_to(arena, node)
        length = relaxed_plan(arena, task, relaxation, state, node)
        if length < 0:
            continue
        total = arena[node + _STEPS] + _WEIGHT * length
        if total > hoped:
            push(arena, heap, total, -node)
            continue
        arena[EXPANDED] += 1
        for index in range(successors(arena, task, state, pruning.facts, pruning.steps)):
            operator = pruning.steps[index]
            cost = arena[node + _COST] + task.cost[operator]
            if relaxation.chosen[operator] != node or cost >= bound:
                continue
            if not advance(arena, task, pruning.pairs, state, operator, child):
                continue
            other, new = intern(arena, nodes, child)
            if new:
                arena[other + PARENT], arena[other + OPERATOR] = node, operator
                arena[other + _COST], arena[other + _STEPS] = cost, arena[node + _STEPS] + 1
                push(arena, heap, total + 1 - _WEIGHT, -other)
    return 0
