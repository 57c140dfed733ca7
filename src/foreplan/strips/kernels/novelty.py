"""How new a state is among those with the same estimate (Lipovetzky and Geffner, 2017)."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import WORK, has, has_room, ints, longs, members, put, span, take
from foreplan.strips.kernels.machine import Ints, Longs, bit, lowest_bit, view
from foreplan.strips.kernels.numbers import value_at
from foreplan.strips.kernels.task import Task

STALE = 2
"""The rank of a state that shows nothing new."""

# Past this many words in a table, or in all of them, pairs are not tracked.
_TABLE_LIMIT = 1 << 18
_TOTAL_LIMIT = 1 << 24
_SPARE_TABLES = 1024
# Values are compared in thousandths, from an origin that makes an empty cell the least.
_ORIGIN = 1 << 60


class Novelty(NamedTuple):
    tables: Longs
    """For each estimate, the offset of: whether pairs are kept, the facts seen, the pairs seen,
    and the highest and lowest value seen in each slot.
    """
    spent: Longs
    listed: Ints
    slots: int
    """How many of a state's values are watched."""


def new_novelty(arena: Longs, task: Task, slots: int) -> Novelty:
    return Novelty(longs(arena, _tables(task)), longs(arena, 1), ints(arena, task.facts), slots)


def _tables(task: Task) -> int:
    """Repeated steps make estimates of any size. Those that are far apart share a table."""
    return 2 * task.facts + 1 + _SPARE_TABLES


def novelty(arena: Longs, task: Task, seen: Novelty, state: Longs, estimate: int) -> int:
    """0 if the state has a new fact, 1 for a new pair or a value past those seen, else STALE."""
    words = task.words
    table = _table(arena, task, seen, estimate)
    if table == 0:
        return STALE
    singles = view(arena, table + 1, words)
    rank, count = STALE, members(state, words, seen.listed)
    arena[WORK] += count * (2 + (words >> 2 if arena[table] != 0 else 0))
    for index in range(count):
        fact = seen.listed[index]
        if not has(singles, fact):
            put(singles, fact)
            rank = 0
        if arena[table] != 0:
            partners = view(arena, table + 1 + words * (1 + fact), words)
            new = 0
            for at in range(words):
                new |= state[at] & ~partners[at]
                partners[at] |= state[at]
            if new != 0:
                rank = min(rank, 1)
    extremes = view(arena, table + 1 + words + arena[table], 2 * seen.slots)
    for slot in range(seen.slots):
        numerator, denominator = value_at(task.numbers, state, slot)
        value = 1000 * float(numerator) / float(max(denominator, 1))
        value = max(-1e18, min(value, 1e18))
        for side in range(2):
            height = _ORIGIN + int(value if side == 0 else -value)
            if height > extremes[2 * slot + side]:
                extremes[2 * slot + side], rank = height, min(rank, 1)
    return rank


def novelty_of_step(
    arena: Longs, task: Task, seen: Novelty, state: Longs, estimate: int, operator: int
) -> int:
    """The same, if the operator's own adds are all that is new since a state of that estimate."""
    words, table, rank = task.words, _table(arena, task, seen, estimate), STALE
    for place in span(task.add, operator) if table != 0 else range(0):
        fact = task.add.items[place]
        if not has(view(arena, table + 1, words), fact):
            put(view(arena, table + 1, words), fact)
            rank = 0
        partners = view(arena, table + 1 + words * (1 + fact), words)
        for at in range(words if arena[table] != 0 else 0):
            new = state[at] & ~partners[at]
            partners[at] |= new
            while new != 0:
                other = lowest_bit(new)
                new ^= bit(other)
                put(view(arena, table + 1 + words * (1 + 64 * at + other), words), fact)
                rank = min(rank, 1)
        arena[WORK] += 4 + words
    return rank


def _table(arena: Longs, task: Task, seen: Novelty, estimate: int) -> int:
    """Its offset, or 0 if there is no room for it."""
    estimate %= _tables(task)
    if seen.tables[estimate] == 0:
        size = task.stored * task.words
        if size > _TABLE_LIMIT or seen.spent[0] > _TOTAL_LIMIT:
            size = 0
        if not has_room(arena, 2 * (1 + task.words + size + 2 * seen.slots)):
            return 0
        seen.spent[0] += size
        seen.tables[estimate] = take(arena, 1 + task.words + size + 2 * seen.slots)
        arena[seen.tables[estimate]] = size
    return seen.tables[estimate]
