"""The admissible LM-cut heuristic (Helmert and Domshlak, 2009).

A state inherits its parent's landmarks that the step was not in (Pommerening and Helmert, 2013),
and a cut is found from the goal's side alone (Lauer and Fickert, 2020).
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import (
    CAPACITY,
    INFINITE,
    WORK,
    WORK_LIMIT,
    copy,
    halted,
    has_room,
    ints,
    longs,
    members,
    span,
    take,
)
from foreplan.strips.kernels.heap import HEAP, SIZE, pop, push
from foreplan.strips.kernels.machine import Ints, Longs, as_ints, view
from foreplan.strips.kernels.task import DONE, Task

# A landmark is a record: its cost, its size, and its operators. A state's landmarks are a list: its
# length, and the offset of each. The offset 0 stands for the empty list.
_PRICE = 0
_SIZE = 1
_OPERATORS = 2

_ORDERS = 6


class Cutter(NamedTuple):
    cost: Longs
    """What each operator has left after the cuts so far."""
    needs: Ints
    lacking: Ints
    supporter: Ints
    """Each operator's costliest precondition, or -1 if it is out of reach."""
    priority: Longs
    """Of equally costly preconditions, the one with the highest is the supporter."""
    distance: Longs
    zone: Longs
    """For each fact, the last cut in which the goal was free from it."""
    tried: Longs
    """For each operator, the last cut that it was a candidate for."""
    waiting: Ints
    cut: Ints
    kept: Longs
    """The list of landmarks in the making."""
    heap: int


def new_cutter(arena: Longs, task: Task) -> Cutter:
    operators, facts = task.goal + 1, task.facts
    needs = ints(arena, operators)
    for operator in range(operators):
        needs[operator] = len(span(task.pre, operator))
    return Cutter(
        longs(arena, operators),
        needs,
        ints(arena, operators),
        ints(arena, operators),
        longs(arena, facts),
        longs(arena, facts),
        longs(arena, facts),
        longs(arena, operators),
        ints(arena, facts),
        ints(arena, operators),
        longs(arena, operators + 1),
        take(arena, HEAP),
    )


def choose_tie_breaking(arena: Longs, task: Task, work: Cutter, enough: int) -> None:
    """Keep the order of supporters that gives the start the highest bound. None is best always."""
    best, highest, until = 0, -1, arena[WORK] + (arena[WORK_LIMIT] - arena[WORK]) // 16
    for order in range(_ORDERS):
        if arena[WORK] >= until or highest >= enough:
            break
        _prioritise(task, work, order)
        bound, _ = lm_cut(arena, task, work, task.init, inherit(arena, task, work, 0, -1), enough)
        if bound > highest:
            best, highest = order, bound
    _prioritise(task, work, best)


def _prioritise(task: Task, work: Cutter, order: int) -> None:
    """By the number of a fact's users, or not; then by its own number. Each rising or falling."""
    for fact in range(task.facts):
        users = len(span(task.users, fact)) * ((order >> 1) - 1)
        work.priority[fact] = users * task.facts + (-fact if order & 1 else fact)


def inherit(arena: Longs, task: Task, work: Cutter, landmarks: int, step: int) -> int:
    """The cost of the landmarks that do not have the step. `work.cost` is what they leave over."""
    cost, total, effort = work.cost, 0, task.goal >> 2
    copy(cost, task.cost, task.goal + 1)
    work.kept[0] = 0
    for place in range(landmarks + 1, landmarks + 1 + arena[landmarks] if landmarks != 0 else 0):
        price, size = arena[arena[place] + _PRICE], arena[arena[place] + _SIZE]
        operators, taken = as_ints(view(arena, arena[place] + _OPERATORS, (size + 1) >> 1)), False
        effort += 2 + size
        for index in range(size):
            taken |= operators[index] == step
        if not taken:
            total += price
            work.kept[0] += 1
            work.kept[work.kept[0]] = arena[place]
            for index in range(size):
                cost[operators[index]] -= price
    arena[WORK] += effort
    return total


def lm_cut(
    arena: Longs, task: Task, work: Cutter, state: Longs, total: int, enough: int
) -> tuple[int, int]:
    """After `inherit`, which gave the `total`: a lower bound on the cost to the goal, and the
    state's landmarks. The bound stops rising once it is `enough`.
    """
    for operator in range(task.goal + 1):
        work.lacking[operator] = work.needs[operator]
        work.supporter[operator] = -1
    for fact in range(task.facts):
        work.distance[fact] = INFINITE
    count = members(state, task.words, work.waiting)
    for index in range(count):
        work.distance[work.waiting[index]] = 0
    _settle(arena, task, work, count, True)
    if work.distance[DONE] == INFINITE:
        return INFINITE, 0
    # Landmarks are a convenience: they leave most of the memory to the nodes.
    keeping = has_room(arena, arena[CAPACITY] // 2 + 2 * task.goal + 8)
    while work.distance[DONE] > 0 and total + work.distance[DONE] < enough and not halted(arena):
        size = _find_cut(arena, task, work)
        cheapest = INFINITE
        for index in range(size):
            cheapest = min(cheapest, work.cost[work.cut[index]])
        total += cheapest
        keeping = keeping and has_room(arena, arena[CAPACITY] // 2 + size)
        if keeping:
            _keep(arena, work, cheapest, size)
        for index in range(size):
            work.cost[work.cut[index]] -= cheapest
            _fire(arena, task, work, work.cut[index], -1, 0)
        _settle(arena, task, work, 0, False)
    if not keeping or total + work.distance[DONE] >= enough:
        return total + work.distance[DONE], 0
    landmarks = take(arena, work.kept[0] + 1)
    copy(view(arena, landmarks, work.kept[0] + 1), work.kept, work.kept[0] + 1)
    return total + work.distance[DONE], landmarks


def _keep(arena: Longs, work: Cutter, price: int, size: int) -> None:
    landmark = take(arena, _OPERATORS + ((size + 1) >> 1))
    arena[landmark + _PRICE], arena[landmark + _SIZE] = price, size
    operators = as_ints(view(arena, landmark + _OPERATORS, (size + 1) >> 1))
    for index in range(size):
        operators[index] = work.cut[index]
    work.kept[0] += 1
    work.kept[work.kept[0]] = landmark


def _fire(arena: Longs, task: Task, work: Cutter, operator: int, level: int, ready: int) -> int:
    """Choose the operator's supporter afresh, and offer its effects at the resulting distance.

    Those at the `level` in hand join the `ready` ones in `work.waiting`. Returns their new count.
    """
    supporter = work.supporter[operator]
    for at in span(task.pre, operator):
        need = task.pre.items[at]
        lead = work.distance[need] - work.distance[supporter]
        if lead > 0 or (lead == 0 and work.priority[need] > work.priority[supporter]):
            supporter = need
    work.supporter[operator] = supporter
    distance = work.distance[supporter] + work.cost[operator]
    for at in span(task.add, operator):
        fact = task.add.items[at]
        if distance < work.distance[fact]:
            work.distance[fact] = distance
            if distance == level:
                work.waiting[ready] = fact
                ready += 1
            else:
                push(arena, work.heap, distance, fact)
    return ready


def _settle(arena: Longs, task: Task, work: Cutter, ready: int, first: bool) -> None:
    """h-max by Dijkstra's method: from nothing at `first`, later only where a cut lowered it."""
    effort, level, done = 0, 0, 0
    while done < ready or arena[work.heap + SIZE] > 0:
        if done < ready:
            fact = work.waiting[done]
            done += 1
        else:
            level, fact = pop(arena, work.heap)
            effort += 16
            if level > work.distance[fact]:
                continue
        effort += 2 + 2 * len(span(task.users, fact))
        for at in span(task.users, fact):
            operator = task.users.items[at]
            if first:
                work.lacking[operator] -= 1
                if work.lacking[operator] != 0:
                    continue
                work.supporter[operator] = fact
            elif work.supporter[operator] != fact:
                continue
            ready = _fire(arena, task, work, operator, level, ready)
    arena[WORK] += effort


def _find_cut(arena: Longs, task: Task, work: Cutter) -> int:
    """List the operators that can be the first to make a fact from which the goal is free."""
    zone, waiting = work.zone, work.waiting
    stamp, size, done, found, effort = zone[DONE] + 1, 1, 0, 0, 0
    zone[DONE], waiting[0] = stamp, DONE
    while done < size:
        makers = span(task.makers, waiting[done])
        done += 1
        effort += 4 + 3 * len(makers)
        for at in makers:
            operator = task.makers.items[at]
            supporter = work.supporter[operator]
            if supporter < 0 or zone[supporter] == stamp or work.tried[operator] == stamp:
                continue
            work.tried[operator] = stamp
            if work.cost[operator] == 0:
                zone[supporter], waiting[size] = stamp, supporter
                size += 1
            else:
                work.cut[found] = operator
                found += 1
    size = 0
    for index in range(found):
        inside = False
        for at in span(task.pre, work.cut[index]):
            inside |= zone[task.pre.items[at]] == stamp
        if not inside:
            work.cut[size] = work.cut[index]
            size += 1
    arena[WORK] += effort + 4 * found
    return size
