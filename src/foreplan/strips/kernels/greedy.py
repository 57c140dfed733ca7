"""Lazy greedy search that alternates between FF and landmarks, with novelty for plateaus.

A state is judged only when it is taken from a queue. Its successors then wait under its
estimates, as one entry with a cursor instead of one entry each.
"""

from foreplan.strips.kernels.arena import (
    EXPANDED,
    INFINITE,
    copy,
    halted,
    ints,
    longs,
    reserve,
    take,
)
from foreplan.strips.kernels.ff import goal_repetitions, new_relaxation, relaxed_plan
from foreplan.strips.kernels.heap import HEAP, SIZE, least, pop, push
from foreplan.strips.kernels.jumps import jump
from foreplan.strips.kernels.landmarks import find_landmarks, still_required
from foreplan.strips.kernels.machine import Ints, Longs, as_ints, view
from foreplan.strips.kernels.nodes import (
    FIELDS,
    OPERATOR,
    PARENT,
    intern,
    new_nodes,
    path_to,
    state_of,
)
from foreplan.strips.kernels.novelty import new_novelty, novelty
from foreplan.strips.kernels.pairs import Matrix
from foreplan.strips.kernels.task import Task, applicable, apply, successors

# For each heuristic, one queue offers only the steps of the relaxed plan, and another offers
# all steps, from novel states first.
_PREFERRED_QUEUES = 2
_QUEUES = 4
# Extra turns for the preferred queues after progress. LAMA's 1,000 starves the novelty queues.
_BOOST = 100

# A node's fields.
_STEPS = FIELDS
_PREFERRED = FIELDS + 1
_ALL = FIELDS + 2
_CURSORS = FIELDS + 3
_PAST = _CURSORS + _QUEUES


def greedy_search(arena: Longs, task: Task, pairs: Matrix) -> int:
    """The offset of a plan. It is 0 if there is none, or if the search was halted."""
    words = task.words
    relaxation, marks = new_relaxation(arena, task), find_landmarks(arena, task, pairs)
    by_required, by_length = (
        new_novelty(arena, task, 0),
        new_novelty(arena, task, task.numbers.slots),
    )
    nodes = new_nodes(arena, task.size, _PAST + words)
    heaps, turns, keys = take(arena, HEAP * _QUEUES), longs(arena, _QUEUES), longs(arena, _QUEUES)
    state, facts, steps = longs(arena, task.size), ints(arena, task.facts), ints(arena, task.goal)
    copy(state, task.init, task.size)
    parent, link, operator, defined = 0, 0, 0, True
    best_length, best_required = INFINITE, INFINITE
    while not halted(arena):
        node, new = intern(arena, nodes, state) if defined else (0, False)
        if new:
            arena[node + PARENT], arena[node + OPERATOR] = link, operator
            if applicable(task, state, task.goal):
                return path_to(arena, node)
            length = relaxed_plan(arena, task, relaxation, state, node)
            count = successors(task, state, facts, steps) if length >= 0 else 0
            if count > 0 and reserve(arena, count):
                arena[EXPANDED] += 1
                past = view(arena, node + _PAST, words)
                for at in range(words):
                    past[at] = state[at] | (arena[parent + _PAST + at] if parent != 0 else 0)
                required = still_required(arena, task, marks, state, past)
                required += goal_repetitions(task, relaxation)
                if length < best_length or required < best_required:
                    best_length, best_required = (
                        min(length, best_length),
                        min(required, best_required),
                    )
                    for queue in range(_PREFERRED_QUEUES):
                        turns[queue] -= _BOOST
                _store_steps(arena, node, steps, count, relaxation.chosen)
                keys[0], keys[1] = length, required
                keys[2] = _key(novelty(arena, task, by_required, state, required), required, length)
                keys[3] = _key(novelty(arena, task, by_length, state, length), length, required)
                for queue in range(
                    0 if arena[node + _PREFERRED] > 0 else _PREFERRED_QUEUES, _QUEUES
                ):
                    push(arena, heaps + HEAP * queue, keys[queue], node)

        parent, operator, preferred = _next_step(arena, heaps, turns)
        if parent == 0:
            break
        before = state_of(arena, nodes, parent)
        copy(state, before, task.size)
        link, defined = parent, apply(task, state, operator)
        if defined and preferred and task.compared < task.stored:
            link = jump(arena, task, relaxation.subgoals, before, state, parent, operator)
    return 0


def _key(first: int, second: int, third: int) -> int:
    return (first << 56) + (second << 28) + third


def _store_steps(arena: Longs, node: int, steps: Ints, count: int, chosen: Longs) -> None:
    """Keep a node's applicable operators, those of its relaxed plan first."""
    arena[node + _STEPS] = take(arena, (count + 1) >> 1)
    stored = as_ints(view(arena, arena[node + _STEPS], (count + 1) >> 1))
    size = 0
    for preferred in (True, False):
        arena[node + _PREFERRED] = size
        for index in range(count):
            if (chosen[steps[index]] == node) == preferred:
                stored[size] = steps[index]
                size += 1
    arena[node + _ALL] = size


def _next_step(arena: Longs, heaps: int, turns: Longs) -> tuple[int, int, bool]:
    """A node and operator from the queue with the fewest turns, and whether that queue is a
    preferred one. The node is 0 if all are empty.
    """
    queue = -1
    for other in range(_QUEUES):
        if arena[heaps + HEAP * other + SIZE] > 0 and (queue < 0 or turns[other] < turns[queue]):
            queue = other
    if queue < 0:
        return 0, 0, False
    turns[queue] += 1
    _, node = least(arena, heaps + HEAP * queue)
    cursor = arena[node + _CURSORS + queue]
    arena[node + _CURSORS + queue] = cursor + 1
    if cursor + 1 == arena[node + (_PREFERRED if queue < _PREFERRED_QUEUES else _ALL)]:
        pop(arena, heaps + HEAP * queue)
    steps = as_ints(view(arena, arena[node + _STEPS], (cursor + 2) >> 1))
    return node, steps[cursor], queue < _PREFERRED_QUEUES
