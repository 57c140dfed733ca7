"""A binary heap of (key, value) pairs, least first, that grows inside the arena."""

from foreplan.strips.kernels.arena import copy, reserve, take
from foreplan.strips.kernels.machine import Longs, view

# A heap is the offset of these three cells. All zeros is an empty heap.
SIZE = 0
ROOM = 1
PAIRS = 2
HEAP = 3


def packed_key(first: int, second: int, third: int) -> int:
    """One key that sorts by three, of 7, 28 and 28 bits."""
    return (first << 56) + (second << 28) + third


def push(arena: Longs, heap: int, key: int, value: int) -> None:
    """If memory is full the pair is lost, and the arena says so."""
    at = arena[heap + SIZE]
    if at == arena[heap + ROOM]:
        room = 2 * at + 64
        if not reserve(arena, 2 * room):
            return
        old = view(arena, arena[heap + PAIRS], 2 * at)
        arena[heap + PAIRS] = take(arena, 2 * room)
        arena[heap + ROOM] = room
        copy(view(arena, arena[heap + PAIRS], 2 * room), old, 2 * at)
    arena[heap + SIZE] = at + 1
    pairs = view(arena, arena[heap + PAIRS], 2 * at + 2)
    while at > 0:
        parent = (at - 1) >> 1
        if not _before(key, value, pairs[2 * parent], pairs[2 * parent + 1]):
            break
        pairs[2 * at], pairs[2 * at + 1] = pairs[2 * parent], pairs[2 * parent + 1]
        at = parent
    pairs[2 * at], pairs[2 * at + 1] = key, value


def least(arena: Longs, heap: int) -> tuple[int, int]:
    return arena[arena[heap + PAIRS]], arena[arena[heap + PAIRS] + 1]


def pop(arena: Longs, heap: int) -> tuple[int, int]:
    first = least(arena, heap)
    size = arena[heap + SIZE] - 1
    arena[heap + SIZE] = size
    pairs = view(arena, arena[heap + PAIRS], 2 * size + 2)
    key, value = pairs[2 * size], pairs[2 * size + 1]
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _before(
            pairs[2 * child + 2], pairs[2 * child + 3], pairs[2 * child], pairs[2 * child + 1]
        ):
            child += 1
        if not _before(pairs[2 * child], pairs[2 * child + 1], key, value):
            break
        pairs[2 * at], pairs[2 * at + 1] = pairs[2 * child], pairs[2 * child + 1]
        at = child
    pairs[2 * at], pairs[2 * at + 1] = key, value
    return first


def _before(key: int, value: int, other_key: int, other_value: int) -> bool:
    return key < other_key or (key == other_key and value < other_value)
