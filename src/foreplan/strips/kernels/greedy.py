"""Lazy greedy search that alternates between FF and landmarks, with novelty for plateaus.

A state is judged only when it is taken from a queue. Its successors then wait under its
estimates, as one entry with a cursor instead of one entry each.
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import (
    EXPANDED,
    INFINITE,
    copy,
    halted,
    longs,
    reserve,
    take,
)
from foreplan.strips.kernels.ff import Relaxation, goal_repetitions, new_relaxation, relaxed_plan
from foreplan.strips.kernels.heap import HEAP, SIZE, least, packed_key, pop, push
from foreplan.strips.kernels.jumps import jump
from foreplan.strips.kernels.landmarks import Landmarks, find_landmarks, still_required
from foreplan.strips.kernels.lookahead import look_ahead
from foreplan.strips.kernels.machine import Ints, Longs, as_ints, view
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
from foreplan.strips.kernels.novelty import Novelty, new_novelty, novelty
from foreplan.strips.kernels.pruning import Pruning, advance, useful_steps
from foreplan.strips.kernels.task import Task, applicable

# For each heuristic, one queue offers only the steps of the relaxed plan, and another offers
# all steps, from novel states first.
_PREFERRED_QUEUES = 2
_QUEUES = 4
# Extra turns for the preferred queues after progress. LAMA's 1,000 starves the novelty queues.
_BOOST = 100
# A relaxed plan of this many steps is played before its states are judged.
_LONG = 1000
# Sorting by insertion takes time in the square of this.
_MOST_SORTED = 1000

# A node's fields.
_STEPS = FIELDS
_PREFERRED = FIELDS + 1
_ALL = FIELDS + 2
_CURSORS = FIELDS + 3
_PAST = _CURSORS + _QUEUES


class Greedy(NamedTuple):
    relaxation: Relaxation
    landmarks: Landmarks
    by_required: Novelty
    by_length: Novelty
    nodes: Nodes
    heaps: int
    turns: Longs
    keys: Longs
    best: Longs
    """The least of each estimate so far."""
    state: Longs


def new_greedy(arena: Longs, task: Task, pruning: Pruning) -> Greedy:
    best = longs(arena, _PREFERRED_QUEUES)
    best[0] = best[1] = INFINITE
    return Greedy(
        new_relaxation(arena, task),
        find_landmarks(arena, task, pruning.pairs),
        new_novelty(arena, task, 0),
        new_novelty(arena, task, task.numbers.slots),
        new_nodes(arena, task.size, _PAST + task.words, pruning.symmetry),
        take(arena, HEAP * _QUEUES),
        longs(arena, _QUEUES),
        longs(arena, _QUEUES),
        best,
        longs(arena, task.size),
    )


def greedy_step(arena: Longs, task: Task, pruning: Pruning, work: Greedy) -> int:
    """Visit one state. Returns the offset of a plan, or -1 if there is none, or 0 to go on."""
    state, parent, link, operator = work.state, 0, 0, 0
    if is_empty(work.nodes):
        copy(state, task.init, task.size)
    else:
        parent, operator, preferred = _next_step(arena, work.heaps, work.turns)
        if parent == 0:
            return -1
        link, before = parent, state_of(arena, work.nodes, parent)
        if not advance(arena, task, pruning.pairs, before, operator, state):
            return 0
        if preferred and task.compared < task.stored:
            link = jump(arena, task, work.relaxation.subgoals, before, state, parent, operator)
    while not halted(arena):
        node, new = intern(arena, work.nodes, state)
        if not new:
            break
        arena[node + PARENT], arena[node + OPERATOR] = link, operator
        if applicable(task, state, task.goal):
            return path_to(arena, node)
        if min(_expand(arena, task, pruning, work, parent, node), task.goal) < _LONG:
            break
        parent = node
        link, operator = look_ahead(arena, task, work.relaxation, work.landmarks.goals, state, node)
    return 0


def _expand(
    arena: Longs, task: Task, pruning: Pruning, work: Greedy, parent: int, node: int
) -> int:
    """Judge the node's state and queue its steps. Returns the length of its relaxed plan."""
    state = work.state
    length = relaxed_plan(arena, task, work.relaxation, state, node)
    if length < 0:
        return 0
    count = useful_steps(arena, task, pruning, state, work.relaxation.chosen, node)
    if count == 0 or not reserve(arena, count):
        return 0
    arena[EXPANDED] += 1
    past, keys, best = view(arena, node + _PAST, task.words), work.keys, work.best
    for at in range(task.words):
        past[at] = state[at] | (arena[parent + _PAST + at] if parent != 0 else 0)
    required = still_required(arena, task, work.landmarks, state, past)
    required += goal_repetitions(task, work.relaxation)
    if length < best[0] or required < best[1]:
        best[0], best[1] = min(length, best[0]), min(required, best[1])
        for queue in range(_PREFERRED_QUEUES):
            work.turns[queue] -= _BOOST
    _store_steps(arena, task, node, pruning.steps, count, work.relaxation.chosen)
    keys[0], keys[1] = length, required
    keys[2] = packed_key(novelty(arena, task, work.by_required, state, required), required, length)
    keys[3] = packed_key(novelty(arena, task, work.by_length, state, length), length, required)
    for queue in range(0 if arena[node + _PREFERRED] > 0 else _PREFERRED_QUEUES, _QUEUES):
        push(arena, work.heaps + HEAP * queue, keys[queue], node)
    return length


def _store_steps(
    arena: Longs, task: Task, node: int, steps: Ints, count: int, chosen: Longs
) -> None:
    """Keep a node's applicable operators: first those of its relaxed plan, by rising cost."""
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
    for index in range(min(arena[node + _PREFERRED], _MOST_SORTED)):
        step, place = stored[index], index
        while place > 0 and task.cost[stored[place - 1]] > task.cost[step]:
            stored[place] = stored[place - 1]
            place -= 1
        stored[place] = step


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
