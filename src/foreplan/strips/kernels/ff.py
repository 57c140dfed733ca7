"""The FF heuristic: the length of a plan that ignores deletes (Hoffmann and Nebel, 2001).

A step that serves a comparison counts as often as it must be repeated (Scala et al., 2020).
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import WORK, copy, ints, longs, members, span
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.subgoals import Subgoals, measure, new_subgoals, repetitions
from foreplan.strips.kernels.task import DONE, Task, is_step

# Distances stop growing here, so that a bucket for each is enough to sort them.
_FAR = 1 << 12
# Bits for a count of preconditions. That many distances, above these bits, fit in one word.
_LOW = 25
# The greedy search packs an estimate into 28 bits.
_LONGEST = (1 << 28) - 1


class Relaxation(NamedTuple):
    fresh: Longs
    progress: Longs
    """For each operator, its distance so far (high bits) and its unmet needs (low bits)."""
    distance: Ints
    supporter: Ints
    buckets: Ints
    entries: Ints
    """Pairs of a fact and the next entry in its bucket."""
    waiting: Ints
    chosen: Longs
    """The `stamp` of the last relaxed plan that each operator was in."""
    subgoals: Subgoals
    repeats: Ints
    """For each comparison, how often its supporter is needed."""
    counted: Ints
    """For each operator of the relaxed plan, how often it is in it."""


def new_relaxation(arena: Longs, task: Task) -> Relaxation:
    operators = task.goal + 1
    fresh = longs(arena, operators)
    for operator in range(operators):
        # An axiom or a way to meet a choice is no step. A conditional effect counts, since an
        # operator may have to be taken again for each.
        first = task.add.start[operator]
        made = task.add.items[first] if first < task.add.start[operator + 1] else DONE
        free = made >= task.stored or task.basic <= made < task.compared
        weight = 0 if free and not is_step(task, operator) else 1
        fresh[operator] = (weight << _LOW) + len(span(task.pre, operator))
    return Relaxation(
        fresh,
        longs(arena, operators),
        ints(arena, task.facts),
        ints(arena, task.facts),
        ints(arena, _FAR + 1),
        ints(arena, 2 * (task.facts + task.add.start[operators] + 1)),
        ints(arena, task.facts + operators),
        longs(arena, operators),
        new_subgoals(arena, task),
        ints(arena, task.stored),
        ints(arena, operators),
    )


def relaxed_plan(arena: Longs, task: Task, work: Relaxation, state: Longs, stamp: int) -> int:
    """Its length, or -1 if there is none. Every step counts as 1, which finds plans soonest."""
    arena[WORK] += task.pre.start[task.goal] + task.add.start[task.goal] + task.facts
    if not _explore(task, work, state):
        return -1
    waiting = work.waiting
    waiting[0] = task.goal
    size, length = 1, 0
    while size > 0:
        size -= 1
        for at in span(task.pre, waiting[size]):
            fact = task.pre.items[at]
            if work.distance[fact] > 0 and work.chosen[work.supporter[fact]] != stamp:
                work.chosen[work.supporter[fact]] = stamp
                waiting[size] = work.supporter[fact]
                size += 1
                length += work.fresh[work.supporter[fact]] >> _LOW
                work.counted[work.supporter[fact]] = 1
            if task.compared <= fact < task.stored and work.distance[fact] > 0:
                more = max(work.repeats[fact] - work.counted[work.supporter[fact]], 0)
                work.counted[work.supporter[fact]] += more
                length += more
    return min(length, _LONGEST)


def goal_repetitions(task: Task, work: Relaxation) -> int:
    """After `relaxed_plan`: the steps that the goal's comparisons need, past one for each."""
    total = 0
    for at in span(task.pre, task.goal) if task.compared < task.stored else range(0):
        fact = task.pre.items[at]
        if task.compared <= fact < task.stored and work.distance[fact] > 0:
            total += work.repeats[fact] - 1
    return min(total, _LONGEST >> 1)


def _damped(count: int) -> int:
    """The count while it is small, then its logarithm, so that distances stay below `_FAR`."""
    doublings = 0
    while count >= 64:
        count >>= 1
        doublings += 1
    return count + 32 * doublings


def _explore(task: Task, work: Relaxation, state: Longs) -> bool:
    """Additive distances and best supporters, as far as the goal."""
    progress, distance, buckets, entries = work.progress, work.distance, work.buckets, work.entries
    users, add = task.users, task.add
    copy(progress, work.fresh, task.goal + 1)
    for fact in range(task.facts):
        distance[fact] = _FAR + 1
    used = 0
    for index in range(members(state, task.words, work.waiting)):
        used += 2
        distance[work.waiting[index]] = 0
        entries[used], entries[used + 1] = work.waiting[index], buckets[0]
        buckets[0] = used
    if task.compared < task.stored:
        measure(task, work.subgoals, state)
    level, last = 0, 0
    while level <= last and distance[DONE] > _FAR:
        entry = buckets[level]
        if entry == 0:
            level += 1
            continue
        fact, buckets[level] = entries[entry], entries[entry + 1]
        if distance[fact] != level:
            continue
        step = (level << _LOW) - 1
        for at in span(users, fact):
            operator = users.items[at]
            total = progress[operator] + step
            progress[operator] = total
            if total & ((1 << _LOW) - 1) == 0:
                near = min(total >> _LOW, _FAR)
                for place in span(add, operator):
                    made, far = add.items[place], near
                    if far < distance[made]:
                        if task.compared <= made < task.stored:
                            count = repetitions(task, work.subgoals, state, operator, place)
                            far = min(max(near, 1) + _damped(count - 1), _FAR)
                            if far >= distance[made]:
                                continue
                            work.repeats[made] = count
                        distance[made], work.supporter[made] = far, operator
                        used += 2
                        entries[used], entries[used + 1] = made, buckets[far]
                        buckets[far] = used
                        last = max(last, far)
    for rest in range(level, last + 1):
        buckets[rest] = 0
    return distance[DONE] <= _FAR
