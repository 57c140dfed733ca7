"""The admissible LM-cut heuristic (Helmert and Domshlak, 2009)."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import INFINITE, WORK, halted, ints, longs, members, span, take
from foreplan.strips.kernels.heap import HEAP, SIZE, pop, push
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.task import DONE, Task

_UNSEEN = 0
_NEAR_GOAL = 1
_NEAR_START = 2


class Cutter(NamedTuple):
    cost: Longs
    """What each operator has left after the cuts so far."""
    lacking: Ints
    supporter: Ints
    """Each operator's costliest precondition, or -1 if it is out of reach."""
    distance: Longs
    zone: Ints
    waiting: Ints
    cut: Ints
    heap: int


def new_cutter(arena: Longs, task: Task) -> Cutter:
    operators, facts = task.goal + 1, task.facts
    return Cutter(
        longs(arena, operators),
        ints(arena, operators),
        ints(arena, operators),
        longs(arena, facts),
        ints(arena, facts),
        ints(arena, facts),
        ints(arena, operators),
        take(arena, HEAP),
    )


def lm_cut(arena: Longs, task: Task, work: Cutter, state: Longs, enough: int) -> int:
    """A lower bound on the cost to the goal. It stops rising once it is `enough`."""
    for operator in range(task.goal + 1):
        work.cost[operator] = task.cost[operator]
        work.lacking[operator] = len(span(task.pre, operator))
        work.supporter[operator] = -1
    for fact in range(task.facts):
        work.distance[fact] = INFINITE
    for index in range(members(state, task.words, work.waiting)):
        work.distance[work.waiting[index]] = 0
        push(arena, work.heap, 0, work.waiting[index])
    _settle(arena, task, work, True)
    if work.distance[DONE] == INFINITE:
        return INFINITE
    total = 0
    while work.distance[DONE] > 0 and total + work.distance[DONE] < enough and not halted(arena):
        size = _find_cut(arena, task, work, state)
        cheapest = INFINITE
        for index in range(size):
            cheapest = min(cheapest, work.cost[work.cut[index]])
        total += cheapest
        for index in range(size):
            work.cost[work.cut[index]] -= cheapest
            _fire(arena, task, work, work.cut[index])
        _settle(arena, task, work, False)
    return total + work.distance[DONE]


def _fire(arena: Longs, task: Task, work: Cutter, operator: int) -> None:
    """Choose the operator's supporter afresh, and offer its effects at the resulting distance."""
    supporter = work.supporter[operator]
    for at in span(task.pre, operator):
        if work.distance[task.pre.items[at]] > work.distance[supporter]:
            supporter = task.pre.items[at]
    work.supporter[operator] = supporter
    distance = work.distance[supporter] + work.cost[operator]
    for at in span(task.add, operator):
        if distance < work.distance[task.add.items[at]]:
            work.distance[task.add.items[at]] = distance
            push(arena, work.heap, distance, task.add.items[at])


def _settle(arena: Longs, task: Task, work: Cutter, first: bool) -> None:
    """h-max by Dijkstra's method: from nothing at `first`, later only where a cut lowered it."""
    effort = 0
    while arena[work.heap + SIZE] > 0:
        distance, fact = pop(arena, work.heap)
        if distance > work.distance[fact]:
            continue
        effort += 16 + 2 * len(span(task.users, fact))
        for at in span(task.users, fact):
            operator = task.users.items[at]
            if first:
                work.lacking[operator] -= 1
                if work.lacking[operator] == 0:
                    work.supporter[operator] = fact
            if work.supporter[operator] == fact:
                _fire(arena, task, work, operator)
    arena[WORK] += effort


def _find_cut(arena: Longs, task: Task, work: Cutter, state: Longs) -> int:
    """List the operators that lead from the start's side to where the goal is free."""
    zone, waiting = work.zone, work.waiting
    for fact in range(task.facts):
        zone[fact] = _UNSEEN
    zone[DONE], waiting[0], size = _NEAR_GOAL, DONE, 1
    effort = task.facts >> 3
    while size > 0:
        size -= 1
        makers = span(task.makers, waiting[size])
        effort += len(makers)
        for at in makers:
            supporter = work.supporter[task.makers.items[at]]
            if work.cost[task.makers.items[at]] == 0 and supporter >= 0 and zone[supporter] == 0:
                zone[supporter], waiting[size] = _NEAR_GOAL, supporter
                size += 1
    size = members(state, task.words, waiting)
    for index in range(size):
        zone[waiting[index]] = _NEAR_START
    found = 0
    while size > 0:
        size -= 1
        fact = waiting[size]
        effort += 2 + 2 * len(span(task.users, fact))
        for at in span(task.users, fact):
            operator = task.users.items[at]
            if work.supporter[operator] != fact:
                continue
            crosses = False
            for place in span(task.add, operator):
                crosses |= zone[task.add.items[place]] == _NEAR_GOAL
            if crosses:
                work.cut[found] = operator
                found += 1
                continue
            for place in span(task.add, operator):
                if zone[task.add.items[place]] == _UNSEEN:
                    zone[task.add.items[place]], waiting[size] = _NEAR_START, task.add.items[place]
                    size += 1
    arena[WORK] += effort
    return found
