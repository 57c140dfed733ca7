"""From the ground task to the part that matters: what can be reached, and the goal can need."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import Lists, copy, ints, inverted, longs, put, span
from foreplan.strips.kernels.axioms import new_axioms
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.numbers import new_numbers
from foreplan.strips.kernels.table import (
    READERS,
    STRATA,
    TESTS,
    UPDATES,
    cells,
    first_cell,
    records,
)
from foreplan.strips.kernels.task import ALWAYS, DONE, Task

# The kinds of literal, in the order in which their facts are numbered.
_BASIC = 0
_DERIVED = 1
_COMPARISON = 2
_INNER = 3


class Ground(NamedTuple):
    """`GroundTask`'s arrays. One more operator ends them: it needs the goal and makes the start."""

    literals: int
    named: int
    """Literals from here on are of inner facts."""
    operators: int
    steps: int
    """Operators from here on are inner rules."""
    pre: Lists
    effect: Lists
    cost: Longs
    table: Longs
    values: Longs
    """At the start."""
    by_metric: bool
    """Whether plans are judged by the table's metric, which any operator may improve."""


def let_adds_win(arena: Longs, ground: Ground) -> None:
    """Where an operator also adds a fact, point its delete at the fact that never holds."""
    effect, added_by = ground.effect, ints(arena, ground.literals)
    for operator in range(ground.operators):
        for at in span(effect, operator):
            added_by[effect.items[at] ^ 1] = operator + 1
        for at in span(effect, operator):
            if effect.items[at] & 1 and added_by[effect.items[at]] == operator + 1:
                effect.items[at] = 1


def reach(arena: Longs, ground: Ground, barred: Ints, reached: Ints, order: Ints) -> int:
    """Mark literals 2 if they hold at the start, and 1 if they can when nothing is undone.

    Lists the operators within reach, each after some that meet its needs, and returns how many.
    """
    for literal in range(1, ground.literals, 2):
        reached[literal] = 2
    for at in span(ground.effect, ground.operators):
        reached[ground.effect.items[at]] = 2
        reached[ground.effect.items[at] ^ 1] = 0
    users = inverted(arena, ground.pre, ground.operators, ground.literals)
    lacking = ints(arena, ground.operators)
    size = 0
    for operator in range(ground.operators):
        lacking[operator] = barred[operator]
        for at in span(ground.pre, operator):
            lacking[operator] += reached[ground.pre.items[at]] == 0
        if lacking[operator] == 0:
            order[size] = operator
            size += 1
    done = 0
    while done < size:
        for at in span(ground.effect, order[done]):
            literal = ground.effect.items[at]
            if reached[literal] == 0:
                reached[literal] = 1
                for place in span(users, literal):
                    lacking[users.items[place]] -= 1
                    if lacking[users.items[place]] == 0:
                        order[size] = users.items[place]
                        size += 1
        done += 1
    return size


def pruned(arena: Longs, ground: Ground, reached: Ints, order: Ints, size: int) -> Task:
    """The task over the literals that the goal can need. An absence becomes a fact of its own."""
    number = ints(arena, ground.literals)
    useful = ints(arena, ground.operators + 1)
    kinds, ends = _kinds(arena, ground), longs(arena, _INNER + 1)
    _mark_relevant(arena, ground, kinds, reached, order, size, number, useful)
    facts = DONE + 1
    for kind in range(_INNER + 1):
        for literal in range(ground.literals):
            if number[literal] != 0 and kinds[literal] == kind:
                number[literal] = facts
                facts += 1
        ends[kind] = facts
    basic, compared, stored = ends[_BASIC], ends[_DERIVED], ends[_COMPARISON]
    origin = ints(arena, size + 1)
    goal = 0
    for index in range(size):
        if useful[order[index]] == 2:
            origin[goal] = order[index]
            goal += 1
    origin[goal] = ground.operators

    entries = ground.effect.start[ground.operators] + 1
    pre = Lists(
        ints(arena, goal + 2), ints(arena, ground.pre.start[ground.operators + 1] + goal + 1)
    )
    add = Lists(ints(arena, goal + 2), ints(arena, entries))
    delete = Lists(ints(arena, goal + 2), ints(arena, entries))
    cost = longs(arena, goal + 1)
    needed, changed = ints(arena, facts), ints(arena, facts)
    for operator in range(goal + 1):
        source = origin[operator]
        pre.start[operator + 1] = pre.start[operator]
        add.start[operator + 1] = add.start[operator]
        delete.start[operator + 1] = delete.start[operator]
        anchored = False
        for at in span(ground.pre, source):
            _append_once(pre, operator, number[ground.pre.items[at]], needed)
            anchored |= ALWAYS < number[ground.pre.items[at]] < basic
        if not anchored:
            _append(pre, operator, ALWAYS)
        if operator == goal:
            _append(add, operator, DONE)
            break
        cost[operator] = ground.cost[source]
        for at in span(ground.effect, source):
            literal = ground.effect.items[at]
            if needed[number[literal]] != operator + 1:
                _append_once(add, operator, number[literal], changed)
            _append_once(delete, operator, number[literal ^ 1], changed)

    words = (stored + 63) >> 6
    numbers = new_numbers(arena, ground.table, words, number)
    init = longs(arena, words + 2 * numbers.slots)
    copy(view(init, words, 2 * numbers.slots), ground.values, 2 * numbers.slots)
    put(init, ALWAYS)
    for literal in range(ground.literals):
        if reached[literal] == 2:
            put(init, number[literal])
    users = inverted(arena, pre, goal + 1, facts)
    makers = inverted(arena, add, goal + 1, facts)
    watchers = _watchers(arena, ground, origin, pre, users, goal, stored)
    verdicts, trail = longs(arena, facts), ints(arena, 3 * (facts - stored))
    rules = ground.operators - ground.steps + 1
    firing, origins = ints(arena, rules), ints(arena, rules)
    axioms = new_axioms(arena, ground.table, number, pre, makers, stored, facts)
    effort = 32 + words + 16 * numbers.slots + 2 * axioms.needs.start[axioms.rules]
    for slot in range(numbers.slots):
        effort += 32 * len(cells(ground.table, READERS, slot, 1)) // numbers.slots
    return Task(
        facts, stored, basic, compared, words, words + 2 * numbers.slots, effort, goal,
        pre, add, delete, cost, origin, ground.steps, users, makers, watchers, init,
        verdicts, trail, firing, origins, numbers, axioms,
    )  # fmt: skip


def _kinds(arena: Longs, ground: Ground) -> Ints:
    kinds, table = ints(arena, ground.literals), ground.table
    for literal in range(ground.named, ground.literals):
        kinds[literal] = _INNER
    for stratum in range(records(table, STRATA)):
        for at in cells(table, STRATA, stratum, 1):
            kinds[table[at]] = kinds[table[at] + 1] = _DERIVED
    for test in range(records(table, TESTS)):
        kinds[table[first_cell(table, TESTS, test)]] = _COMPARISON
    return kinds


def _mark_relevant(
    arena: Longs,
    ground: Ground,
    kinds: Ints,
    reached: Ints,
    order: Ints,
    size: int,
    number: Ints,
    useful: Ints,
) -> None:
    """Mark the literals that matter 1, and their makers 2.

    With ADL their unmakers count too: a conditional effect can do harm, and undoing its condition
    can help. Whatever changes a number counts, since another update may read it.
    """
    adl = ground.steps < ground.operators
    makers = inverted(arena, ground.effect, ground.operators, ground.literals)
    waiting = ints(arena, size + 1)
    waiting[0] = ground.operators
    count = 1
    for index in range(size):
        useful[order[index]] = 1
        if ground.by_metric or len(cells(ground.table, UPDATES, order[index], 3)) > 0:
            useful[order[index]], waiting[count] = 2, order[index]
            count += 1
    while count > 0:
        count -= 1
        for at in span(ground.pre, waiting[count]):
            literal = ground.pre.items[at]
            # No operator is listed as undoing a derived fact or a comparison.
            listed = kinds[literal] == _BASIC or literal & 1 == 1
            constant = listed and reached[literal] == 2 and reached[literal ^ 1] == 0
            if number[literal] != 0 or constant:
                continue
            if kinds[literal] == _DERIVED:
                number[literal & ~1] = 1
            number[literal] = 1
            first = literal & ~int(adl)
            for place in range(makers.start[first], makers.start[first + 1 + adl]):
                maker = makers.items[place]
                if useful[maker] == 1 and (adl or not _needs(ground, maker, literal)):
                    useful[maker] = 2
                    waiting[count] = maker
                    count += 1


def _needs(ground: Ground, operator: int, literal: int) -> bool:
    for at in span(ground.pre, operator):  # noqa: SIM110
        if ground.pre.items[at] == literal:
            return True
    return False


def _append(lists: Lists, last: int, fact: int) -> None:
    lists.items[lists.start[last + 1]] = fact
    lists.start[last + 1] += 1


def _append_once(lists: Lists, last: int, fact: int, seen: Ints) -> None:
    """Skips repeats, and the literals that were given no number."""
    if fact != 0 and seen[fact] != last + 1:
        seen[fact] = last + 1
        _append(lists, last, fact)


def _watchers(
    arena: Longs, ground: Ground, origin: Ints, pre: Lists, users: Lists, operators: int, facts: int
) -> Lists:
    """File each real operator under its least shared precondition among the first `facts`."""
    watched = Lists(ints(arena, operators + 1), ints(arena, operators))
    for operator in range(operators):
        fewest, place = operators + 2, watched.start[operator]
        for at in span(pre, operator):
            if pre.items[at] < facts and len(span(users, pre.items[at])) < fewest:
                fewest = len(span(users, pre.items[at]))
                watched.items[place] = pre.items[at]
        watched.start[operator + 1] = place + (origin[operator] < ground.steps)
    return inverted(arena, watched, operators, facts)
