"""How new a state is among those with the same estimate (Lipovetzky and Geffner, 2017)."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import has, has_room, ints, longs, members, put, take
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.numbers import value_at
from foreplan.strips.kernels.task import Task

# Past this many words in a table, or in all of them, pairs are not tracked.
_TABLE_LIMIT = 1 << 17
_TOTAL_LIMIT = 1 << 23
_NUMERIC_TABLES = 1024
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
    return 2 * task.facts + 1 + (_NUMERIC_TABLES if task.size > task.words else 0)


def novelty(arena: Longs, task: Task, seen: Novelty, state: Longs, estimate: int) -> int:
    """0 if the state has a new fact, 1 if it has a new pair or a value past those seen, else 2."""
    words = task.words
    estimate %= _tables(task)
    if seen.tables[estimate] == 0:
        size = task.stored * words
        if size > _TABLE_LIMIT or seen.spent[0] > _TOTAL_LIMIT:
            size = 0
        if not has_room(arena, 2 * (1 + words + size + 2 * seen.slots)):
            return 2
        seen.spent[0] += size
        seen.tables[estimate] = take(arena, 1 + words + size + 2 * seen.slots)
        arena[seen.tables[estimate]] = size
    table = seen.tables[estimate]
    singles = view(arena, table + 1, words)
    rank = 2
    for index in range(members(state, words, seen.listed)):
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
