"""Best-first width search (Lipovetzky and Geffner, 2017): novel states first.

States are compared with those that have as many subgoals to go, and have made as many facts of
the last relaxed plan. That plan is renewed only when a subgoal is reached, so a state costs far
less here than in the greedy search. States that show nothing new are dropped: this proves nothing.
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import EXPANDED, WORK, copy, has, longs, ones, put, span, take
from foreplan.strips.kernels.ff import Relaxation, relaxed_plan
from foreplan.strips.kernels.heap import HEAP, SIZE, packed_key, pop, push
from foreplan.strips.kernels.landmarks import Landmarks, still_required
from foreplan.strips.kernels.machine import Longs, view
from foreplan.strips.kernels.nodes import (
    FIELDS,
    OPERATOR,
    PARENT,
    Nodes,
    intern,
    is_empty,
    new_nodes,
    path_to,
    state_of,
)
from foreplan.strips.kernels.novelty import STALE, Novelty, new_novelty, novelty, novelty_of_step
from foreplan.strips.kernels.pruning import Pruning, advance, useful_steps
from foreplan.strips.kernels.task import Task, applicable, conditional_effects

# A node's fields. Two bit sets follow: the facts that have held, and those of the relaxed plan
# that have not.
_SUBGOALS = FIELDS
_MADE = FIELDS + 1
_PAST = FIELDS + 2

_OPERATOR_BITS = 26
# Novelty tables are shared between groups whose counts of made facts are this far apart.
_GROUPS = 67


class Width(NamedTuple):
    deep: bool
    """Whether the subgoals are landmarks, and ties go to the state furthest along its relaxed plan.

    That crosses wide plateaus, with long plans. Otherwise they are goals, and the oldest is first.
    """
    relaxation: Relaxation
    landmarks: Landmarks
    seen: Novelty
    nodes: Nodes
    heap: int
    """Its values are a node and an operator in one word."""
    state: Longs
    past: Longs


def new_width(
    arena: Longs,
    task: Task,
    pruning: Pruning,
    relaxation: Relaxation,
    landmarks: Landmarks,
    deep: bool,
) -> Width:
    return Width(
        deep,
        relaxation,
        landmarks,
        new_novelty(arena, task, task.numbers.slots),
        new_nodes(arena, task.size, _PAST + 2 * task.words, pruning.symmetry),
        take(arena, HEAP),
        longs(arena, task.size),
        longs(arena, task.words),
    )


def width_step(arena: Longs, task: Task, pruning: Pruning, work: Width) -> int:
    """Expand one state. Returns the offset of a plan, or -1 if no state is left, or 0 to go on."""
    child, words, parent, operator = work.state, task.words, 0, 0
    if is_empty(work.nodes):
        copy(child, task.init, task.size)
    elif arena[work.heap + SIZE] == 0:
        return -1
    else:
        _, entry = pop(arena, work.heap)
        parent, operator = entry >> _OPERATOR_BITS, entry & ((1 << _OPERATOR_BITS) - 1)
        advance(arena, task, pruning.pairs, state_of(arena, work.nodes, parent), operator, child)
    node, new = intern(arena, work.nodes, child)
    arena[WORK] += 100
    if not new:
        return 0
    arena[node + PARENT], arena[node + OPERATOR] = parent, operator
    state = state_of(arena, work.nodes, node)
    if applicable(task, state, task.goal):
        return path_to(arena, node)
    subgoals, made = _progress(arena, task, work, parent, state)
    arena[node + _SUBGOALS], arena[node + _MADE] = subgoals, made
    copy(view(arena, node + _PAST, words), work.past, words)
    pending = view(arena, node + _PAST + words, words)
    if parent != 0 and subgoals >= arena[parent + _SUBGOALS]:
        for at in range(words):
            pending[at] = arena[parent + _PAST + words + at] & ~state[at]
    elif not _plan_anew(arena, task, work.relaxation, state, node, pending):
        return 0
    arena[EXPANDED] += 1
    plain = parent != 0 and task.basic == task.stored and task.size == words
    for index in range(useful_steps(arena, task, pruning, state, work.relaxation.chosen, 0)):
        operator = pruning.steps[index]
        if not advance(arena, task, pruning.pairs, state, operator, child):
            continue
        left, more = _progress(arena, task, work, node, child)
        group, same = _GROUPS * left + more, left == subgoals and more == made
        if plain and same and len(conditional_effects(task, operator)) == 0:
            rank = novelty_of_step(arena, task, work.seen, child, group, operator)
        else:
            rank = novelty(arena, task, work.seen, child, group)
        if rank != STALE or applicable(task, child, task.goal):
            key = packed_key(rank, left, task.stored - more if work.deep else 0)
            push(arena, work.heap, key, (node << _OPERATOR_BITS) + operator)
    return 0


def _plan_anew(
    arena: Longs, task: Task, work: Relaxation, state: Longs, node: int, pending: Longs
) -> bool:
    """Mark what a relaxed plan needs and the state lacks. False if there is no such plan."""
    if relaxed_plan(arena, task, work, state, node) < 0:
        return False
    for operator in range(task.goal + 1):
        if operator == task.goal or work.chosen[operator] == node:
            for at in span(task.pre, operator):
                if task.pre.items[at] < task.stored and not has(state, task.pre.items[at]):
                    put(pending, task.pre.items[at])
    return True


def _progress(arena: Longs, task: Task, work: Width, parent: int, state: Longs) -> tuple[int, int]:
    """A successor's subgoals to go, and the facts of the relaxed plan that it has made.

    `work.past` gets the facts that have held on the way to it.
    """
    words, marks = task.words, work.landmarks
    subgoals, made, changed = 0, 0, -1
    copy(work.past, state, words)
    arena[WORK] += 8 + 2 * words
    if parent != 0:
        before = state_of(arena, work.nodes, parent)
        subgoals, made, changed = arena[parent + _SUBGOALS], arena[parent + _MADE], 0
        for at in range(words):
            work.past[at] |= arena[parent + _PAST + at]
            changed |= (state[at] ^ before[at]) & marks.watched[at]
            made += ones(state[at] & arena[parent + _PAST + words + at])
    if changed != 0 and work.deep:
        subgoals = still_required(arena, task, marks, state, work.past)
    elif changed != 0:
        subgoals = 0
        for at in range(words):
            subgoals += ones(marks.goals[at] & ~state[at])
    return subgoals, made if parent != 0 and subgoals >= arena[parent + _SUBGOALS] else 0
