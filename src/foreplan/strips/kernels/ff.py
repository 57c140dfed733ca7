"""The FF heuristic: the length of a plan that ignores deletes (Hoffmann and Nebel, 2001)."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import WORK, copy, ints, longs, span
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.task import DONE, Task, is_step, members

# Distances stop growing here, so that a bucket for each is enough to sort them.
_FAR = 1 << 12
# Bits for a count of preconditions. That many distances, above these bits, fit in one word.
_LOW = 25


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


def new_relaxation(arena: Longs, task: Task) -> Relaxation:
    operators = task.goal + 1
    fresh = longs(arena, operators)
    for operator in range(operators):
        # A way to meet a choice is no step. A conditional effect counts, since an operator may
        # have to be taken again for each.
        first = task.add.start[operator]
        free = first < task.add.start[operator + 1] and task.add.items[first] >= task.stored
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
    return length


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
                far = min(total >> _LOW, _FAR)
                for place in span(add, operator):
                    made = add.items[place]
                    if far < distance[made]:
                        distance[made], work.supporter[made] = far, operator
                        used += 2
                        entries[used], entries[used + 1] = made, buckets[far]
                        buckets[far] = used
                        last = max(last, far)
    for rest in range(level, last + 1):
        buckets[rest] = 0
    return distance[DONE] <= _FAR
