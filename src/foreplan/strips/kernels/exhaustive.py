"""The best plan by a metric that costs cannot express: it may fall, or depend on the state.

No bound is sound there, so the proof visits every state, and again whenever it finds a better way
to one (Bellman and Ford). If states or improvements never run out, it ends at a limit.
"""

from foreplan.strips.kernels.arena import (
    EXPANDED,
    WORK,
    copy,
    halted,
    ints,
    longs,
    reserve,
    take,
)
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
from foreplan.strips.kernels.numbers import evaluate, is_number
from foreplan.strips.kernels.rational import Rational, minus, plus, reduced
from foreplan.strips.kernels.symmetry import new_symmetry
from foreplan.strips.kernels.table import METRIC, first_cell
from foreplan.strips.kernels.task import Task, applicable, apply, fire, successors

# A way to a node is a record that never changes, so that no circle of parents can form. A node's
# one field is its best way.
_NODE = FIELDS
_SPENT = FIELDS + 1
_DEPTH = FIELDS + 3
_NEXT = FIELDS + 4
_WAY = FIELDS + 5

# Where the metric improves for ever, so does the plan. Without a proof it may grow only so much.
_EXTRA_STEPS = 100


def best_plan(arena: Longs, task: Task, plan: int) -> int:
    """The offset of a plan that is better than the one given, or 0."""
    nodes, numbers = new_nodes(arena, task.size, 1, new_symmetry(arena, task)), task.numbers
    child, facts, steps = longs(arena, task.size), ints(arena, task.facts), ints(arena, task.goal)
    copy(child, task.init, task.size)
    spent = 0, 1
    for step in range(plan + 1, plan + 1 + arena[plan]):
        spent = reduced(plus(spent, _price(task, child, arena[step])))
        apply(task, child, arena[step])
    least, best, best_short = _worth(task, child, spent), 0, 0
    root, _ = intern(arena, nodes, task.init)
    if root == 0 or not is_number(numbers, least):
        return 0
    way = last = arena[root] = take(arena, _WAY)
    arena[way + _NODE], arena[way + _SPENT + 1] = root, 1
    while way != 0 and not halted(arena):
        state, spent = state_of(arena, nodes, arena[way + _NODE]), _spent(arena, way)
        count = 0
        if arena[arena[way + _NODE]] == way:
            if applicable(task, state, task.goal):
                worth = _worth(task, state, spent)
                if _is_less(task, worth, least):
                    least, best = worth, way
                    if arena[way + _DEPTH] <= arena[plan] + _EXTRA_STEPS:
                        best_short = way
            arena[EXPANDED] += 1
            count = successors(arena, task, state, facts, steps)
        for index in range(count):
            arena[WORK] += task.effort + 32
            copy(child, state, task.size)
            if not apply(task, child, steps[index]):
                continue
            onward = reduced(plus(spent, _price(task, state, steps[index])))
            if not is_number(numbers, onward):
                continue
            node, new = intern(arena, nodes, child)
            if node == 0 or not reserve(arena, _WAY):
                break
            if new or _is_less(task, onward, _spent(arena, arena[node])):
                arena[last + _NEXT] = arena[node] = take(arena, _WAY)
                last = arena[node]
                arena[last + PARENT], arena[last + OPERATOR] = way, steps[index]
                arena[last + _NODE], arena[last + _DEPTH] = node, arena[way + _DEPTH] + 1
                arena[last + _SPENT], arena[last + _SPENT + 1] = onward
        way = arena[way + _NEXT]
    if halted(arena) or numbers.overflow[0] != 0:
        best = best_short
    return path_to(arena, best) if best != 0 else 0


def _spent(arena: Longs, way: int) -> Rational:
    return arena[way + _SPENT], arena[way + _SPENT + 1]


def _price(task: Task, state: Longs, operator: int) -> Rational:
    """What a step adds to the part of the metric that states leave out."""
    table, total = task.numbers.table, (0, 1)
    for index in range(fire(task, state, operator)):
        record = table[first_cell(table, METRIC, 1) + task.origin[task.firing[index]]]
        total = plus(total, evaluate(task.numbers, state, record))
    return total


def _worth(task: Task, state: Longs, spent: Rational) -> Rational:
    table = task.numbers.table
    return plus(spent, evaluate(task.numbers, state, table[first_cell(table, METRIC, 0)]))


def _is_less(task: Task, left: Rational, right: Rational) -> bool:
    difference = minus(left, right)
    return is_number(task.numbers, difference) and difference[0] < 0
