"""A* with LM-cut, looking only for plans cheaper than one in hand."""

from foreplan.strips.kernels.arena import EXPANDED, copy, halted, longs, take
from foreplan.strips.kernels.heap import HEAP, SIZE, pop, push
from foreplan.strips.kernels.lmcut import choose_tie_breaking, inherit, lm_cut, new_cutter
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
from foreplan.strips.kernels.pruning import Pruning, advance, useful_steps
from foreplan.strips.kernels.task import Task, applicable

_COST = FIELDS
_ESTIMATE = FIELDS + 1
_LANDMARKS = FIELDS + 2
"""The parent's until the node is judged, then its own."""
_STAGE = FIELDS + 3

_WAITING = 0
_JUDGED = 1
_CLOSED = 2

_NODE_BITS = 36


def astar(arena: Longs, task: Task, pruning: Pruning, bound: int) -> int:
    """The offset of a cheapest plan. It is 0 if none costs less than `bound`, or if halted.

    A node waits under the landmarks that it inherits and is judged only when it comes first, which
    spares the heuristic for most of the last layer. LM-cut is not consistent, so nodes can reopen.
    """
    cutter, child, heap = new_cutter(arena, task), longs(arena, task.size), take(arena, HEAP)
    nodes = new_nodes(arena, task.size, _STAGE + 1, pruning.symmetry)
    choose_tie_breaking(arena, task, cutter, bound)
    root, _ = intern(arena, nodes, task.init)
    if root != 0:
        _queue(arena, heap, root, bound)
    while arena[heap + SIZE] > 0 and not halted(arena):
        total, rank = pop(arena, heap)
        node = -rank & ((1 << _NODE_BITS) - 1)
        cost, state = arena[node + _COST], state_of(arena, nodes, node)
        if arena[node + _STAGE] == _CLOSED or total != cost + arena[node + _ESTIMATE]:
            continue
        if arena[node + _STAGE] == _WAITING:
            known = inherit(arena, task, cutter, arena[node + _LANDMARKS], arena[node + OPERATOR])
            known, arena[node + _LANDMARKS] = lm_cut(
                arena, task, cutter, state, known, bound - cost
            )
            arena[node + _STAGE] = _JUDGED
            if known > arena[node + _ESTIMATE]:
                arena[node + _ESTIMATE] = known
                _queue(arena, heap, node, bound)
                continue
        else:
            known = inherit(arena, task, cutter, arena[node + _LANDMARKS], -1)
        if applicable(task, state, task.goal):
            return path_to(arena, node)
        arena[node + _STAGE] = _CLOSED
        arena[EXPANDED] += 1
        for index in range(useful_steps(arena, task, pruning, state, child, 0)):
            operator = pruning.steps[index]
            onward = cost + task.cost[operator]
            # Only the part of the step's cost that landmarks have claimed can lower the estimate.
            least = max(total, onward, cost + known + cutter.cost[operator])
            if least >= bound or not advance(arena, task, pruning.pairs, state, operator, child):
                continue
            other, new = intern(arena, nodes, child)
            if other == 0:
                break
            if new or onward < arena[other + _COST]:
                # The node may have held a symmetric state. No cheapest path has led through that.
                copy(state_of(arena, nodes, other), child, task.size)
                arena[other + PARENT], arena[other + OPERATOR] = node, operator
                arena[other + _COST], arena[other + _STAGE] = onward, _WAITING
                arena[other + _LANDMARKS] = arena[node + _LANDMARKS]
                arena[other + _ESTIMATE] = max(arena[other + _ESTIMATE], least - onward)
                _queue(arena, heap, other, bound)
    return 0


def _queue(arena: Longs, heap: int, node: int, bound: int) -> None:
    """Ties go to the node with the most behind it, and then to the newest."""
    cost = arena[node + _COST]
    if cost + arena[node + _ESTIMATE] < bound:
        rank = (min(cost, 1 << 24) << _NODE_BITS) + node
        push(arena, heap, cost + arena[node + _ESTIMATE], -rank)
