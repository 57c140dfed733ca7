"""Search nodes as records in the arena, and the hash table that finds them by state."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import copy, longs, reserve, take
from foreplan.strips.kernels.machine import Longs, mix, view
from foreplan.strips.kernels.symmetry import Symmetry, canonical

# A node is the offset of its record. A search's own fields follow these; the state precedes them,
# and before that stands its canonical form if the task has symmetries.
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
    symmetry: Symmetry
    key: int
    """How far before a node the words begin that it is filed under."""


def new_nodes(arena: Longs, words: int, fields: int, symmetry: Symmetry) -> Nodes:
    header = longs(arena, 3)
    header[_SLOTS] = 256
    header[_TABLE] = take(arena, header[_SLOTS])
    return Nodes(words, fields, header, symmetry, 2 * words if symmetry.objects > 0 else words)


def is_empty(nodes: Nodes) -> bool:
    return nodes.header[_COUNT] == 0


def state_of(arena: Longs, nodes: Nodes, node: int) -> Longs:
    return view(arena, node - nodes.words, nodes.words)


def intern(arena: Longs, nodes: Nodes, state: Longs) -> tuple[int, bool]:
    """The node of the state or of a symmetric one, and whether it is new; 0 if memory is full."""
    header = nodes.header
    key = canonical(arena, nodes.symmetry, state) if nodes.symmetry.objects > 0 else state
    slot = _slot(arena, nodes, key)
    if arena[slot] != 0:
        return arena[slot], False
    if not reserve(arena, nodes.key + nodes.fields):
        return 0, False
    node = take(arena, nodes.key + nodes.fields) + nodes.key
    copy(_key_of(arena, nodes, node), key, nodes.words)
    copy(state_of(arena, nodes, node), state, nodes.words)
    arena[slot] = node
    header[_COUNT] += 1
    slots, old = header[_SLOTS], header[_TABLE]
    if 2 * header[_COUNT] > slots and reserve(arena, 2 * slots):
        header[_SLOTS], header[_TABLE] = 2 * slots, take(arena, 2 * slots)
        for at in range(old, old + slots):
            if arena[at] != 0:
                arena[_slot(arena, nodes, _key_of(arena, nodes, arena[at]))] = arena[at]
    return node, True


def _key_of(arena: Longs, nodes: Nodes, node: int) -> Longs:
    return view(arena, node - nodes.key, nodes.words)


def _slot(arena: Longs, nodes: Nodes, state: Longs) -> int:
    """The cell of the table that holds the state's node, or else the free one that would."""
    digest = 0
    for at in range(nodes.words):
        digest = mix(digest, state[at])
    while True:
        slot = nodes.header[_TABLE] + (digest & (nodes.header[_SLOTS] - 1))
        if arena[slot] == 0:
            return slot
        other = _key_of(arena, nodes, arena[slot])
        at = 0
        while at < nodes.words and other[at] == state[at]:
            at += 1
        if at == nodes.words:
            return slot
        digest += 1


def new_link(arena: Longs, parent: int, operator: int) -> int:
    """A step of a path that has no state, so a search may still visit that. 0 if memory is full."""
    if not reserve(arena, FIELDS):
        return 0
    link = take(arena, FIELDS)
    arena[link + PARENT], arena[link + OPERATOR] = parent, operator
    return link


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
