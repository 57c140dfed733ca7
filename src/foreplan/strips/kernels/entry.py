"""The one way into the kernels: find a plan, try to prove it the cheapest, or else improve it."""

from foreplan.strips.kernels.arena import (
    INFINITE,
    OVERFLOW,
    USED,
    WORK,
    WORK_LIMIT,
    Lists,
    halted,
    ints,
    longs,
    release,
    reserve,
    span,
)
from foreplan.strips.kernels.astar import astar
from foreplan.strips.kernels.exhaustive import best_plan
from foreplan.strips.kernels.greedy import greedy_step, new_greedy
from foreplan.strips.kernels.job import (
    BY_METRIC,
    CHEAPEST,
    FOUND,
    HALTED,
    JOB,
    LITERALS,
    NAMED,
    OPERATORS,
    PLAN,
    PROOF_WORK,
    STEPS,
    UNSOLVABLE,
)
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.pairs import Matrix, compatible, possible_before, possible_pairs
from foreplan.strips.kernels.polish import cheaper_plan
from foreplan.strips.kernels.prune import Ground, let_adds_win, pruned, reach
from foreplan.strips.kernels.pruning import Pruning, new_pruning
from foreplan.strips.kernels.shorten import plan_cost, shorten
from foreplan.strips.kernels.table import READERS, records
from foreplan.strips.kernels.task import Task, is_step
from foreplan.strips.kernels.width import new_width, width_step

# Pruning is repeated, a few times at most, while it bars more than one operator in so many.
_ROUNDS = 4
_WORTH_A_ROUND = 50
_HEAD_START = 100_000_000
"""Units of work that the greedy search has to itself."""


def search(
    arena: Longs,
    job: Longs,
    table: Longs,
    cost: Longs,
    pre_start: Ints,
    pre: Ints,
    effect_start: Ints,
    effect: Ints,
    reached: Ints,
) -> int:
    needs, changes = Lists(pre_start, pre), Lists(effect_start, effect)
    values = view(job, JOB, 2 * records(table, READERS))
    ground = Ground(
        job[LITERALS], job[NAMED], job[OPERATORS], job[STEPS], needs, changes, cost,
        table, values, job[BY_METRIC] != 0,
    )  # fmt: skip
    let_adds_win(arena, ground)
    order, barred = ints(arena, ground.operators), ints(arena, ground.operators)
    size = reach(arena, ground, barred, reached, order)
    if not _reaches_goal(ground, reached):
        return UNSOLVABLE
    mark, rounds = arena[USED], 0
    while True:
        task = pruned(arena, ground, reached, order, size)
        pairs, scratch = possible_pairs(arena, task), longs(arena, task.words)
        if not compatible(task, pairs, task.pre, task.goal, scratch):
            return UNSOLVABLE
        rounds += 1
        impossible = _bar_impossible(arena, task, pairs, barred) if rounds < _ROUNDS else 0
        if impossible * _WORTH_A_ROUND <= task.goal:
            break
        release(arena, mark)
        reached = ints(arena, ground.literals)
        size = reach(arena, ground, barred, reached, order)
        if not _reaches_goal(ground, reached):
            return UNSOLVABLE
    pruning = new_pruning(arena, task, pairs)
    plan = _first_plan(arena, task, pruning)
    if plan == 0:
        return HALTED if halted(arena) or arena[OVERFLOW] != 0 else UNSOLVABLE
    shorten(arena, task, plan)

    limit, bound = arena[WORK_LIMIT], plan_cost(arena, task, plan)
    arena[WORK_LIMIT] = min(limit, arena[WORK] + job[PROOF_WORK])
    arena[OVERFLOW] = 0
    cheaper = (
        best_plan(arena, task, plan) if ground.by_metric else astar(arena, task, pruning, bound)
    )
    status = FOUND if halted(arena) or arena[OVERFLOW] != 0 else CHEAPEST
    if status == FOUND and cheaper == 0 and job[PROOF_WORK] > 0 and not ground.by_metric:
        arena[WORK_LIMIT] = min(limit, arena[WORK] + job[PROOF_WORK] // 4)
        cheaper = cheaper_plan(arena, task, pruning, bound)
    if cheaper != 0:
        plan = cheaper
    if cheaper != 0 and not ground.by_metric:
        shorten(arena, task, plan)  # Even a cheapest plan can have needless steps that cost 0.
    for step in range(plan + 1, plan + 1 + arena[plan]):
        arena[step] = task.origin[arena[step]]
    job[PLAN] = plan
    return status


def _reaches_goal(ground: Ground, reached: Ints) -> bool:
    for at in span(ground.pre, ground.operators):  # noqa: SIM110
        if reached[ground.pre.items[at]] == 0:
            return False
    return True


def _bar_impossible(arena: Longs, task: Task, pairs: Matrix, barred: Ints) -> int:
    """Mark and count the operators of no plan. They would slow the heuristics and mislead them."""
    undone, scratch, count = longs(arena, task.words), longs(arena, task.words), 0
    for operator in range(task.goal if pairs.stride != 0 else 0):
        if not compatible(task, pairs, task.pre, operator, scratch) or (
            is_step(task, operator) and not possible_before(task, pairs, operator, undone, scratch)
        ):
            barred[task.origin[operator]] = 1
            count += 1
    return count


def _first_plan(arena: Longs, task: Task, pruning: Pruning) -> int:
    """The offset of a plan. It is 0 if there is none, or if the search was halted.

    Three searches take turns, since each is quick where the others are slow. The greedy one, which
    alone is complete, gets half of the work.
    """
    greedy, plan, start = new_greedy(arena, task, pruning), 0, arena[WORK]
    while plan == 0 and not halted(arena) and arena[WORK] < start + _HEAD_START:
        plan = greedy_step(arena, task, pruning, greedy)
    if plan != 0 or not reserve(arena, 16 * task.facts + 8 * task.size + 4096):
        return max(plan, 0)
    wide = new_width(arena, task, pruning, greedy.relaxation, greedy.landmarks, False)
    deep = new_width(arena, task, pruning, greedy.relaxation, greedy.landmarks, True)
    spent = longs(arena, 3)
    while plan == 0 and not halted(arena):
        turn, start = int(spent[2] < spent[1]) + 1, arena[WORK]
        if spent[0] // 2 <= spent[turn]:
            turn, plan = 0, greedy_step(arena, task, pruning, greedy)
        else:
            plan = width_step(arena, task, pruning, wide if turn == 1 else deep)
        spent[turn] += arena[WORK] - start
        if plan < 0 and turn != 0:
            plan, spent[turn] = 0, INFINITE
    return max(plan, 0)
