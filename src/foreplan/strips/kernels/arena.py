"""One block of zeroed memory that holds all of a search, and the containers carved from it.

What grows with the task alone is taken unchecked, since the caller sizes the block for it. What
grows faster, or with the search, asks `reserve` first.
"""

from typing import NamedTuple

from foreplan.strips.kernels.machine import Ints, Longs, as_ints, bit, lowest_bit, view

# The first cells of the arena.
USED = 0
CAPACITY = 1
STOP = 2
"""Set from outside, while the search runs, to end it."""
FULL = 3
WORK = 4
WORK_LIMIT = 5
EXPANDED = 6
OVERFLOW = 7
"""Set if a state was left out because a number in it did not fit."""
HEADER = 8

INFINITE = 1 << 62


def take(arena: Longs, length: int) -> int:
    """The offset of fresh cells."""
    start = arena[USED]
    arena[USED] = start + length
    return start


def longs(arena: Longs, length: int) -> Longs:
    return view(arena, take(arena, length), length)


def ints(arena: Longs, length: int) -> Ints:
    return as_ints(longs(arena, (length + 1) >> 1))


def release(arena: Longs, start: int) -> None:
    """Give back all that was taken from this offset on."""
    for at in range(start, arena[USED]):
        arena[at] = 0
    arena[USED] = start


def has_room(arena: Longs, length: int) -> bool:
    return arena[USED] + length <= arena[CAPACITY]


def reserve(arena: Longs, length: int) -> bool:
    """Whether there is room. If not, the search is marked as out of memory."""
    if not has_room(arena, length):
        arena[FULL] = 1
    return arena[FULL] == 0


def halted(arena: Longs) -> bool:
    return arena[STOP] != 0 or arena[FULL] != 0 or arena[WORK] > arena[WORK_LIMIT]


def has(bits: Longs, index: int) -> bool:
    return bits[index >> 6] & bit(index) != 0


def put(bits: Longs, index: int) -> None:
    bits[index >> 6] |= bit(index)


def drop(bits: Longs, index: int) -> None:
    bits[index >> 6] &= ~bit(index)


def ones(word: int) -> int:
    count = 0
    while word != 0:
        word ^= bit(lowest_bit(word))
        count += 1
    return count


def members(bits: Longs, words: int, found: Ints) -> int:
    """List a bit set in `found`, and return its size."""
    size = 0
    for at in range(words):
        word = bits[at]
        while word != 0:
            index = lowest_bit(word)
            word ^= bit(index)
            found[size] = 64 * at + index
            size += 1
    return size


def copy(target: Longs, source: Longs, length: int) -> None:
    for at in range(length):
        target[at] = source[at]


class Lists(NamedTuple):
    """Many lists end to end: list `i` is `items[start[i]:start[i + 1]]`."""

    start: Ints
    items: Ints


def span(lists: Lists, index: int) -> range:
    return range(lists.start[index], lists.start[index + 1])


def inverted(arena: Longs, lists: Lists, length: int, values: int) -> Lists:
    """For each value, the lists that hold it."""
    start = ints(arena, values + 2)
    items = ints(arena, lists.start[length])
    for at in range(lists.start[length]):
        start[lists.items[at] + 2] += 1
    for value in range(values):
        start[value + 2] += start[value + 1]
    for index in range(length):
        for at in span(lists, index):
            items[start[lists.items[at] + 1]] = index
            start[lists.items[at] + 1] += 1
    return Lists(start, items)
