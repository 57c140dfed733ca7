"""The one way into the kernels: find a plan, try to prove it the cheapest, or else improve it."""

from foreplan.strips.kernels.arena import WORK, WORK_LIMIT, Lists, halted, ints, longs, span
from foreplan.strips.kernels.astar import astar
from foreplan.strips.kernels.greedy import greedy_search
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.pairs import possible_after, possible_pairs
from foreplan.strips.kernels.polish import cheaper_plan
from foreplan.strips.kernels.prune import Ground, let_adds_win, pruned, reach
from foreplan.strips.kernels.shorten import plan_cost, shorten

# The cells of `job`: the sizes that `Ground` has, a limit, and the answer.
LITERALS = 0
NAMED = 1
OPERATORS = 2
STEPS = 3
PROOF_WORK = 4
PLAN = 5
"""The offset in the arena of the plan's length and operators."""
JOB = 6

# What `search` returns.
HALTED = 0
UNSOLVABLE = 1
FOUND = 2
CHEAPEST = 3


def search(
    arena: Longs,
    job: Longs,
    cost: Longs,
    pre_start: Ints,
    pre: Ints,
    effect_start: Ints,
    effect: Ints,
    reached: Ints,
) -> int:
    needs, changes = Lists(pre_start, pre), Lists(effect_start, effect)
    ground = Ground(job[LITERALS], job[NAMED], job[OPERATORS], job[STEPS], needs, changes, cost)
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
        return HALTED if halted(arena) else UNSOLVABLE
    shorten(arena, task, plan)

    limit, bound = arena[WORK_LIMIT], plan_cost(arena, task, plan)
    arena[WORK_LIMIT] = min(limit, arena[WORK] + job[PROOF_WORK])
    cheaper = astar(arena, task, bound)
    status = FOUND if halted(arena) else CHEAPEST
    if status == FOUND and cheaper == 0 and job[PROOF_WORK] > 0:
        arena[WORK_LIMIT] = min(limit, arena[WORK] + job[PROOF_WORK] // 4)
        cheaper = cheaper_plan(arena, task, bound)
    if cheaper != 0:
        plan = cheaper
        shorten(arena, task, plan)  # Even a cheapest plan can have needless steps that cost 0.
    for step in range(plan + 1, plan + 1 + arena[plan]):
        arena[step] = task.origin[arena[step]]
    job[PLAN] = plan
    return status
