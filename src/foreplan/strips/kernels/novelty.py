"""How new a state is among those with the same estimate (Lipovetzky and Geffner, 2017)."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import has, has_room, ints, longs, members, put, take
from foreplan.strips.kernels.machine import Ints, Longs, view
from foreplan.strips.kernels.task import Task

# Past this many words in a table, or in all of them, pairs are not tracked.
_TABLE_LIMIT = 1 << 17
_TOTAL_LIMIT = 1 << 23
_NUMERIC_TABLES = 1024


class Novelty(NamedTuple):
    tables: Longs
    """For each estimate, the offset of: whether pairs are kept, the facts seen, the pairs seen."""
    spent: Longs
    listed: Ints


def new_novelty(arena: Longs, task: Task) -> Novelty:
    return Novelty(longs(arena, _tables(task)), longs(arena, 1), ints(arena, task.facts))


def _tables(task: Task) -> int:
    """Repeated steps make estimates of any size. Those that are far apart share a table."""
    return 2 * task.facts + 1 + (_NUMERIC_TABLES if task.size > task.words else 0)


def novelty(arena: Longs, task: Task, seen: Novelty, state: Longs, estimate: int) -> int:
    """0 if the state has a new fact, 1 if it has a new pair, else 2."""
    words = task.words
    estimate %= _tables(task)
    if seen.tables[estimate] == 0:
        size = task.stored * words
        if size > _TABLE_LIMIT or seen.spent[0] > _TOTAL_LIMIT:
            size = 0
        if not has_room(arena, 2 * (1 + words + size)):
            return 2
        seen.spent[0] += size
        seen.tables[estimate] = take(arena, 1 + words + size)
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
    return rank
