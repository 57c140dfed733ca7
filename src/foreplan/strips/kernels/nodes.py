"""Search nodes as records in the arena, and the hash table that finds them by state."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import copy, longs, reserve, take
from foreplan.strips.kernels.machine import Longs, mix, view

# A node is the offset of its record. A search's own fields follow these; the state precedes them.
PARENT = 0
OPERATOR = 1
FIELDS = 2

_COUNT = 0
_SLOTS = 1
_TABLE = 2


class Nodes(NamedTuple):
    words: int
    fields: int
    header: Longs


def new_nodes(arena: Longs, words: int, fields: int) -> Nodes:
    header = longs(arena, 3)
    header[_SLOTS] = 256
    header[_TABLE] = take(arena, header[_SLOTS])
    return Nodes(words, fields, header)


def state_of(arena: Longs, nodes: Nodes, node: int) -> Longs:
    return view(arena, node - nodes.words, nodes.words)


def intern(arena: Longs, nodes: Nodes, state: Longs) -> tuple[int, bool]:
    """The state's node, and whether it is new. The node is 0 if memory is full."""
    header = nodes.header
    slot = _slot(arena, nodes, state)
    if arena[slot] != 0:
        return arena[slot], False
    if not reserve(arena, nodes.words + nodes.fields):
        return 0, False
    node = take(arena, nodes.words + nodes.fields) + nodes.words
    copy(state_of(arena, nodes, node), state, nodes.words)
    arena[slot] = node
    header[_COUNT] += 1
    slots, old = header[_SLOTS], header[_TABLE]
    if 2 * header[_COUNT] > slots and reserve(arena, 2 * slots):
        header[_SLOTS], header[_TABLE] = 2 * slots, take(arena, 2 * slots)
        for at in range(old, old + slots):
            if arena[at] != 0:
                arena[_slot(arena, nodes, state_of(arena, nodes, arena[at]))] = arena[at]
    return node, True


def _slot(arena: Longs, nodes: Nodes, state: Longs) -> int:
    """The cell of the table that holds the state's node, or else the free one that would."""
    digest = 0
    for at in range(nodes.words):
        digest = mix(digest, state[at])
    while True:
        slot = nodes.header[_TABLE] + (digest & (nodes.header[_SLOTS] - 1))
        if arena[slot] == 0:
            return slot
        other = state_of(arena, nodes, arena[slot])
        at = 0
        while at < nodes.words and other[at] == state[at]:
            at += 1
        if at == nodes.words:
            return slot
        digest += 1


def path_to(arena: Longs, node: int) -> int:
    """The offset of a plan: its length, then its operators. It is 0 if memory is full."""
    length = 0
    at = node
    while arena[at + PARENT] != 0:
        length += 1
        at = arena[at + PARENT]
    if not reserve(arena, length + 1):
        return 0
    plan = take(arena, length + 1)
    arena[plan] = length
    for step in range(length, 0, -1):
        arena[plan + step] = arena[node + OPERATOR]
        node = arena[node + PARENT]
    return plan
