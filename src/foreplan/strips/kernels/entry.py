"""The one way into the kernels: find a plan, try to prove it the cheapest, or else improve it."""

from foreplan.strips.kernels.arena import (
    OVERFLOW,
    WORK,
    WORK_LIMIT,
    Lists,
    halted,
    ints,
    longs,
    span,
)
from foreplan.strips.kernels.astar import astar
from foreplan.strips.kernels.exhaustive import best_plan
from foreplan.strips.kernels.greedy import greedy_search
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
from foreplan.strips.kernels.pairs import possible_after, possible_pairs
from foreplan.strips.kernels.polish import cheaper_plan
from foreplan.strips.kernels.prune import Ground, let_adds_win, pruned, reach
from foreplan.strips.kernels.shorten import plan_cost, shorten
from foreplan.strips.kernels.table import READERS, records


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
    for at in span(ground.pre, ground.operators):
        if reached[pre[at]] == 0:
            return UNSOLVABLE
    task = pruned(arena, ground, reached, order, size)
    pairs = possible_pairs(arena, task)
    scratch = longs(arena, task.words)
    if not possible_after(task, pairs, task.goal, scratch):
        return UNSOLVABLE
    impossible = 0
    for operator in range(task.goal):
        if not possible_after(task, pairs, operator, scratch):
            barred[task.origin[operator]] = 1
            impossible += 1
    if impossible > 0:
        # Operators whose needs never hold together would slow the heuristics and mislead them.
        reached = ints(arena, ground.literals)
        task = pruned(arena, ground, reached, order, reach(arena, ground, barred, reached, order))
        pairs = possible_pairs(arena, task)
    plan = greedy_search(arena, task, pairs)
    if plan == 0:
        return HALTED if halted(arena) or arena[OVERFLOW] != 0 else UNSOLVABLE
    shorten(arena, task, plan)

    limit, bound = arena[WORK_LIMIT], plan_cost(arena, task, plan)
    arena[WORK_LIMIT] = min(limit, arena[WORK] + job[PROOF_WORK])
    arena[OVERFLOW] = 0
    cheaper = best_plan(arena, task, plan) if ground.by_metric else astar(arena, task, bound)
    status = FOUND if halted(arena) or arena[OVERFLOW] != 0 else CHEAPEST
    if status == FOUND and cheaper == 0 and job[PROOF_WORK] > 0 and not ground.by_metric:
        arena[WORK_LIMIT] = min(limit, arena[WORK] + job[PROOF_WORK] // 4)
        cheaper = cheaper_plan(arena, task, bound)
    if cheaper != 0:
        plan = cheaper
    if cheaper != 0 and not ground.by_metric:
        shorten(arena, task, plan)  # Even a cheapest plan can have needless steps that cost 0.
    for step in range(plan + 1, plan + 1 + arena[plan]):
        arena[step] = task.origin[arena[step]]
    job[PLAN] = plan
    return status
