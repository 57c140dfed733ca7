"""Which token sits in which slot of the pool."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Path = NDArray[np.int64]
"""The slots of a sequence's tokens, from its first on."""

ROOT: Path = np.empty(0, np.int64)
_FREE = 0  # The edge of a slot that is not in the tree.


class Trie:
    """A tree of token sequences, a slot to a token, in flat arrays.

    Whoever holds a slot holds all slots above it, and a parent is let go no earlier than its
    child. So evicting by age, deepest first, takes leaves and never breaks a path.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.room = capacity
        """The slots that nobody holds."""
        self.extent = 0
        """Slots from here on have never been used."""
        self.depth = np.zeros(capacity, np.int64)
        self._holders = np.zeros(capacity, np.int64)
        self._last_use = np.zeros(capacity, np.int64)
        self._edge = np.zeros(capacity, np.int64)
        self._child: dict[int, int] = {}
        self._free: list[int] = []
        self._clock = 0

    def follow(self, path: Path, tokens: Sequence[int]) -> Path:
        """Extend a held path by as many of `tokens` as are cached, and hold those too."""
        slot = int(path[-1]) if len(path) else -1
        found = []
        for token in tokens:
            if (slot := self._child.get(_edge(slot, token), -1)) < 0:
                break
            found.append(slot)
        return self._hold(path, found)

    def grow(self, path: Path, tokens: Sequence[int]) -> Path:
        """Extend a held path by new slots for `tokens`, which `room` must allow."""
        slots = self._take(len(tokens))
        parents = [int(path[-1]) if len(path) else -1, *slots]
        edges = list(map(_edge, parents, tokens))
        self._child.update(zip(edges, slots, strict=True))
        self._edge[slots] = edges
        self.depth[slots] = range(len(path), len(path) + len(slots))
        return self._hold(path, slots)

    def release(self, path: Path, keep: int = 0) -> Path:
        """Let go of all but the first `keep` slots of a path. They stay cached until evicted."""
        slots = path[keep:]
        self._holders[slots] -= 1
        self.room += int(np.count_nonzero(self._holders[slots] == 0))
        self._clock += 1
        self._last_use[slots] = self._clock
        return path[:keep]

    def forget(self, slots: Path) -> None:
        """Free slots that nobody holds. Their descendants must be among them."""
        for edge in self._edge[slots].tolist():
            del self._child[edge]
        self._edge[slots] = _FREE
        self._free += slots.tolist()

    def evict(self, count: int) -> None:
        """Free up to `count` of the least recently used slots that nobody holds."""
        used = slice(self.extent)
        idle = np.flatnonzero((self._holders[used] == 0) & (self._edge[used] != _FREE))
        self.forget(idle[np.lexsort((-self.depth[idle], self._last_use[idle]))[:count]])

    def _hold(self, path: Path, slots: list[int]) -> Path:
        if not slots:
            return path
        added = np.array(slots)
        self.room -= int(np.count_nonzero(self._holders[added] == 0))
        self._holders[added] += 1
        return np.concatenate((path, added))

    def _take(self, count: int) -> list[int]:
        fresh = min(max(0, count - len(self._free)), self.capacity - self.extent)
        self._free += range(self.extent + fresh - 1, self.extent - 1, -1)
        self.extent += fresh
        if count > len(self._free):
            # Finding the oldest reads every slot, so make it last.
            self.evict(max(count - len(self._free), self.capacity // 32))
        return [self._free.pop() for _ in range(count)]


def _edge(parent: int, token: int) -> int:
    return (parent + 2) << 32 | token
