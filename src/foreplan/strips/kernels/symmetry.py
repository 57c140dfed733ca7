"""States and steps that differ only in the names of interchangeable objects.

A state is filed under a renamed copy of itself, so that a search visits few of each kind (Domshlak,
Katz and Shleyfman, 2012). Of the steps that lead to one kind, few are tried (Fox and Long, 1999).
Hashes only choose the renaming: whatever is merged is symmetric.
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import (
    WORK,
    Lists,
    copy,
    has,
    ints,
    longs,
    members,
    put,
    span,
)
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.table import CLASSES, IMAGES, MOVABLE, cells, first_cell, records
from foreplan.strips.kernels.task import Task

_HASH = (1 << 31) - 1


class Symmetry(NamedTuple):
    objects: int
    """How many are interchangeable. Those of one class have consecutive numbers."""
    table: Longs
    fact_of: Ints
    words: int
    first: Longs
    """For each object, the first of its class."""
    movable: Longs
    """The facts that name such objects."""
    record: Ints
    """For each of those, twice its record in `MOVABLE`, plus 1 if it is an absence."""
    listed: Ints
    colour: Longs
    """For each object, a hash of its part in the state. Scratch for as many follows."""
    order: Ints
    place: Ints
    """The renaming in hand: each object's new number."""
    twin: Ints
    """For each object, an earlier one that the state cannot tell from it, or -1."""
    key: Longs


def new_symmetry(arena: Longs, task: Task) -> Symmetry:
    table, fact_of = task.numbers.table, task.numbers.fact_of
    objects = len(cells(table, CLASSES, 0, 1))
    movable, record = longs(arena, task.words), ints(arena, task.stored if objects > 0 else 0)
    for index in range(records(table, MOVABLE)):
        for absent in range(2):
            fact = fact_of[table[first_cell(table, MOVABLE, index)] + absent]
            if fact != 0:
                put(movable, fact)
                record[fact] = 2 * index + absent
    return Symmetry(
        objects,
        table,
        fact_of,
        task.words,
        view(table, cells(table, CLASSES, 0, 1).start, objects),
        movable,
        record,
        ints(arena, task.stored if objects > 0 else 0),
        longs(arena, 2 * objects),
        ints(arena, objects),
        ints(arena, objects),
        ints(arena, objects),
        longs(arena, task.words),
    )


def canonical(arena: Longs, work: Symmetry, state: Longs) -> Longs:
    """The state with its objects renamed in the order of their colours. The next call reuses it."""
    count = _sort_objects(arena, work, state)
    for rank in range(work.objects):
        work.place[work.order[rank]] = rank
    for at in range(work.words):
        work.key[at] = state[at] & ~work.movable[at]
    for index in range(count):
        put(work.key, _image(work, work.listed[index]))
    return work.key


def find_twins(arena: Longs, work: Symmetry, state: Longs) -> None:
    """Pair the objects that can trade places with no change to the state, for `is_redundant`."""
    count, twin, place = _sort_objects(arena, work, state), work.twin, work.place
    # An exchange that maps one object's facts to true ones is exact if the other has no more.
    mentions = view(work.colour, work.objects, work.objects)
    for rank in range(work.objects):
        place[rank], mentions[rank] = rank, 0
        later, earlier = work.order[rank], work.order[max(rank - 1, 0)]
        alike = rank > work.first[later] and work.colour[later] == work.colour[earlier]
        twin[later] = earlier if alike else -1
    for index in range(count):
        for at in _arguments(work, work.listed[index]):
            name = work.table[at]
            mentions[name] += 1
            other = twin[name]
            if other >= 0:
                place[name], place[other] = other, name
                if not has(state, _image(work, work.listed[index])):
                    twin[name] = -1
                place[name], place[other] = name, other
    for name in range(work.objects):
        if twin[name] >= 0 and mentions[name] != mentions[twin[name]]:
            twin[name] = -1


def is_redundant(work: Symmetry, touched: Lists, operator: int) -> bool:
    """Whether the step touches an object and not its twin. The twin's step then does as well."""
    for at in span(touched, operator):
        twin = work.twin[touched.items[at]]
        if twin >= 0:
            both = False
            for place in span(touched, operator):
                both |= touched.items[place] == twin
            if not both:
                return True
    return False


def touched_objects(arena: Longs, task: Task, work: Symmetry) -> Lists:
    """For each operator, the interchangeable objects in its own needs and effects."""
    operators = task.goal if work.objects > 0 else 0
    start, seen = ints(arena, operators + 1), ints(arena, work.objects)
    items = ints(arena, 0)
    for filling in (False, True):
        size = 0
        for operator in range(operators):
            for facts in (task.pre, task.add, task.delete):
                for place in span(facts, operator):
                    fact = facts.items[place]
                    if fact >= task.stored or not has(work.movable, fact):
                        continue
                    for at in _arguments(work, fact):
                        if seen[work.table[at]] != 2 * operator + 1 + filling:
                            seen[work.table[at]] = 2 * operator + 1 + filling
                            if filling:
                                items[size] = work.table[at]
                            size += 1
            start[operator + 1] = size
        if not filling:
            items = ints(arena, size)
    return Lists(start, items)


def _arguments(work: Symmetry, fact: int) -> range:
    """The offsets in the table of a movable fact's objects. Each has its stride after it."""
    record = work.record[fact] >> 1
    start, stop = (
        first_cell(work.table, MOVABLE, record),
        first_cell(work.table, MOVABLE, record + 1),
    )
    return range(start + 2, stop, 2)


def _image(work: Symmetry, fact: int) -> int:
    """What the renaming in hand makes of a movable fact."""
    table, arguments = work.table, _arguments(work, fact)
    image = first_cell(table, IMAGES, 0) + table[arguments.start - 1]
    for at in arguments:
        image += (work.place[table[at]] - work.first[table[at]]) * table[at + 1]
    return work.fact_of[table[image] + (work.record[fact] & 1)]


def _sort_objects(arena: Longs, work: Symmetry, state: Longs) -> int:
    """Order each class by two rounds of colour refinement. Returns the size of `listed`."""
    table, colour, order = work.table, work.colour, work.order
    refined = view(colour, work.objects, work.objects)
    for at in range(work.words):
        work.key[at] = state[at] & work.movable[at]
    count = members(work.key, work.words, work.listed)
    for name in range(work.objects):
        colour[name], refined[name] = 0, 0
    for _ in range(2):
        for index in range(count):
            fact = work.listed[index]
            arguments = _arguments(work, fact)
            digest = _hashed(2 * table[arguments.start - 1] + (work.record[fact] & 1) + 1)
            for at in arguments:
                digest = _hashed(digest + colour[table[at]])
            for at in arguments:
                digest = _hashed(digest + 1)
                refined[table[at]] += digest
        copy(colour, refined, work.objects)
    moves = 0
    for name in range(work.objects):
        rank = name
        while rank > work.first[name] and colour[order[rank - 1]] > colour[name]:
            order[rank] = order[rank - 1]
            rank -= 1
        order[rank] = name
        moves += name - rank
    arena[WORK] += 16 * count + 2 * work.objects + moves
    return count


def _hashed(value: int) -> int:
    """The same interpreted and compiled, unlike `mix`."""
    value = ((value ^ (value >> 15)) & _HASH) * 0x2C1B3C6D
    return (value ^ (value >> 29)) & _HASH
