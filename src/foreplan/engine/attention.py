"""Attention for a pass of packed tokens, each of which sees its ancestors in the trie."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foreplan.engine import kernels
from foreplan.engine.trie import Path

Segment = tuple[Path, int]
"""A path, and how many slots at its end are new."""


@dataclass(frozen=True)
class Costs:
    """Rough proportions of a kind of device. They shape the passes and never change a result."""

    pass_tokens: int
    """The most tokens in a pass."""
    idle_tokens: int
    """A pass with no tokens takes as long as this many tokens add to it."""
    group_rows: int
    """The most queries in one call of attention."""
    call_pairs: int
    """A call of attention takes as long as this many pairs of query and key add to it."""


COSTS = {"cpu": Costs(512, 16, 128, 2_000), "cuda": Costs(4096, 256, 2048, 1_000_000)}
_FETCH_ROWS = 4  # Fetching a key takes about as long as showing it to this many queries.
_KEY_STEP = 32  # Kernels are built for each shape, so shapes should recur.


class Pool:
    """What is kept of each token: a key and a value for each layer, and its last hidden state."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._tensors: dict[tuple[str, int], Tensor] = {}

    def write(self, name: tuple[str, int], slots: Tensor, extent: int, rows: Tensor) -> Tensor:
        """Store a row in each of the slots, which lie below `extent`. Returns the whole tensor."""
        tensor = self._tensors.get(name, rows[:0])
        if len(tensor) < extent:
            tensor = self._tensors[name] = self._grown(tensor, extent)
        return tensor.index_copy_(0, slots, rows)

    def read(self, name: tuple[str, int], slots: Tensor) -> Tensor:
        return self._tensors[name].index_select(0, slots)

    @property
    def token_bytes(self) -> int:
        return sum(tensor[0].nbytes for tensor in self._tensors.values())

    def _grown(self, tensor: Tensor, extent: int) -> Tensor:
        shape = tensor.shape[1:]
        if tensor.is_cpu:
            # The system commits pages only as they are written, and numpy asks for large ones.
            space = np.empty((self._capacity, shape.numel() * tensor.itemsize), np.uint8)
            return torch.from_numpy(space).view(tensor.dtype).view(-1, *shape)
        # One tensor grows at a time, so the pool never needs twice its memory.
        grown = tensor.new_empty(min(2 * extent, self._capacity), *shape)
        grown[: len(tensor)] = tensor
        return grown


class _Layout(NamedTuple):
    places: Tensor
    """Where a group's keys lie in the pool, head by head."""
    mask: Tensor
    common: int
    """How many keys at the start every row sees."""


class Pass:
    """The new tokens of one forward pass, in groups that share most of their ancestors.

    A group attends to the union of its paths, so unrelated problems do not pay for each other.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        depth: NDArray[np.int64],
        pool: Pool,
        device: torch.device,
        check: Callable[[], None],
    ) -> None:
        groups = list(_group(segments, COSTS[device.type]))
        self.order = np.concatenate([path[-new:] for group in groups for path, new in group])
        """The slot of each row of the pass."""
        self.layers = 0
        """How many layers have attended so far."""
        self._slots = torch.from_numpy(self.order).to(device)
        self._extent = int(self.order.max()) + 1
        self._pool, self._check = pool, check
        self._views = [_view(group, depth) for group in groups]
        self._layouts: dict[tuple[int, int], list[_Layout]] = {}

    def keep(self, name: tuple[str, int], rows: Tensor) -> Tensor:
        """Store something of every token of the pass."""
        return self._pool.write(name, self._slots, self._extent, rows)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """The next layer's attention, on tensors of [tokens, heads, size]."""
        self._check()
        keys = self.keep(("key", self.layers), key).flatten(0, 1)
        values = self.keep(("value", self.layers), value).flatten(0, 1)
        self.layers += 1
        tokens, heads, size = key.shape
        # Query heads that share a key head become extra rows, so that keys are never repeated.
        share = query.shape[1] // heads
        query = (
            (query * scale)
            .reshape(tokens, heads, share, size)
            .transpose(0, 1)
            .reshape(heads, -1, size)
        )
        parts, start = [], 0
        for places, mask, common in self._layout(heads, share, query.dtype):
            rows = query[:, start : (start := start + len(mask))]
            key = keys.index_select(0, places).view(heads, mask.shape[1], -1)
            value = values.index_select(0, places).view(heads, mask.shape[1], -1)
            out = kernels.attend(rows, key, value, mask, common)
            parts.append(out.reshape(heads, -1, share, out.shape[-1]).transpose(0, 1))
        return torch.cat(parts).reshape(tokens, heads * share, -1)

    def _layout(self, heads: int, share: int, dtype: torch.dtype) -> list[_Layout]:
        """The groups' views for layers of this shape, made once in a pass."""
        if (heads, share) not in self._layouts:
            layouts = self._layouts[heads, share] = []
            for slots, visible in self._views:
                places = (slots * heads + np.arange(heads)[:, None]).ravel()
                hidden = torch.from_numpy(~visible).to(self._slots.device)
                mask = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)
                layouts.append(
                    _Layout(
                        torch.from_numpy(places).to(self._slots.device),
                        mask.repeat_interleave(share, 0),
                        int(visible.all(0).argmin()),
                    )
                )
        return self._layouts[heads, share]


def _group(segments: Sequence[Segment], costs: Costs) -> Iterator[list[Segment]]:
    """Join neighbours in the trie for as long as one call is cheaper than two."""

    def cost(rows: int, keys: int) -> int:
        return (rows + _FETCH_ROWS) * keys + costs.call_pairs

    pieces = [
        (path[: len(path) - skip], min(costs.group_rows, new - skip))
        for path, new in segments
        for skip in range(0, new, costs.group_rows)
    ]
    # In this order a path shares no more with any earlier path than with the one before it.
    first, *rest = sorted(pieces, key=lambda piece: piece[0].tobytes())
    group, rows, keys = [first], first[1], len(first[0])
    for path, new in rest:
        last = group[-1][0]
        extra = len(path) - int(np.count_nonzero(path[: len(last)] == last[: len(path)]))
        apart = cost(rows, keys) + cost(new, len(path))
        if rows + new > costs.group_rows or cost(rows + new, keys + extra) > apart:
            yield group
            group, rows, keys, extra = [], 0, 0, len(path)
        group.append((path, new))
        rows, keys = rows + new, keys + extra
    yield group


def _view(group: Sequence[Segment], depth: NDArray[np.int64]) -> tuple[Path, NDArray[np.bool_]]:
    """The slots that a group attends to, and which of them each of its rows may see."""
    keys = np.unique(np.concatenate([path for path, _ in group]))
    padded = np.pad(keys, (0, -len(keys) % _KEY_STEP), mode="edge")
    visible = []
    for path, new in group:
        position = np.full(len(padded), len(path))
        position[np.searchsorted(keys, path)] = depth[path]
        visible.append(position <= depth[path[-new:], None])
    return padded, np.concatenate(visible)
