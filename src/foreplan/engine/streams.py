"""A batch of conversations that advance in step, as rollouts do.

They share nothing but their beginning, so each keeps its keys and values in a row of its own, and
one call of attention serves them all. The trie would spend more on each than a tiny model does.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foreplan.core.continuations import shared_tokens
from foreplan.engine.network import Network, body_of

Rows = NDArray[np.int64]

_PASS_TOKENS = 8192
_PASS_PAIRS = 2**23  # Of a query and a key, for each head.
_WORTH_SHARING = 16


class Streams(Protocol):
    def extend(self, rows: Sequence[int], tokens: Sequence[Sequence[int]]) -> Tensor:
        """Add tokens to each of the rows. Returns the hidden state of each one's last token."""

    def forget(self, row: int) -> None:
        """Let the row begin again."""


class CachedStreams:
    """Computes each token once. It must not outlive the weights that it was made with."""

    def __init__(self, network: Network, count: int, device: torch.device) -> None:
        self._network, self._device = network, device
        self._lengths = np.zeros(count, np.int64)
        self._cache: list[Tensor] = []
        """For each layer its keys, then its values, as [rows, heads, positions, size]."""

    def forget(self, row: int) -> None:
        self._lengths[row] = 0

    def extend(self, rows: Sequence[int], tokens: Sequence[Sequence[int]]) -> Tensor:
        at = np.array(rows)
        if len(at) > 1 and not self._lengths[at].any():
            first, *others = [one[:-1] for one in tokens]
            shared = shared_tokens(first, others)
            if shared >= _WORTH_SHARING:
                self._pass(at[:1], [tokens[0][:shared]])
                for held in self._cache:
                    held[at[1:], :, :shared] = held[at[0], :, :shared].clone()
                self._lengths[at] = shared
                tokens = [one[shared:] for one in tokens]
        most = max(map(len, tokens))
        extent = most + int(self._lengths[at].max())
        size = max(1, min(_PASS_TOKENS, _PASS_PAIRS // extent) // most)
        starts = range(0, len(at), size)
        return torch.cat([self._pass(at[i : i + size], tokens[i : i + size]) for i in starts])

    def _pass(self, rows: Rows, tokens: Sequence[Sequence[int]]) -> Tensor:
        counts = np.fromiter(map(len, tokens), np.int64)
        batch = _Pass(self._cache, self._lengths, rows, counts, self._device)
        ids = torch.from_numpy(np.fromiter(chain.from_iterable(tokens), np.int64))
        hidden = self._network.hidden(ids.to(self._device), batch.positions, batch)
        self._lengths[rows] += counts
        return hidden if len(hidden) == len(rows) else hidden[counts.cumsum() - 1]


class _Pass:
    """New tokens, packed. For attention alone, each row's queries are padded to the same number."""

    def __init__(
        self, cache: list[Tensor], lengths: Rows, rows: Rows, counts: Rows, device: torch.device
    ) -> None:
        self.layers = 0
        self._cache, self._all = cache, len(lengths)
        self._count, self._most = len(rows), int(counts.max())
        self._extent = int((lengths[rows] + counts).max())
        real = np.arange(self._most) < counts[:, None]
        places = lengths[rows, None] + np.arange(self._most)
        self.positions, self._owners, self._rows, self._real, places_there = (
            torch.from_numpy(part).to(device)
            for part in (places[real], rows.repeat(counts), rows, np.flatnonzero(real), places)
        )
        self._whole = bool(np.array_equal(rows, np.arange(self._all)))
        hidden = torch.arange(self._extent, device=device) > places_there[..., None]
        self._mask = torch.where(hidden, -torch.inf, 0.0)[:, None, :, None]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values = self._kept(2 * self.layers, key), self._kept(2 * self.layers + 1, value)
        self.layers += 1
        count, most, heads = self._count, self._most, key.shape[1]
        padded = len(query) < count * most
        query = query * scale
        if padded:
            empty = query.new_zeros(count * most, *query.shape[1:])
            query = empty.index_copy_(0, self._real, query)
        # Query heads that share a key head become extra rows, so that keys are never repeated.
        query = query.reshape(count, most, heads, -1, query.shape[-1]).transpose(1, 2)
        scores = torch.unflatten(query.flatten(2, 3) @ keys.mT, 2, (most, -1)) + self._mask
        out: Tensor = scores.softmax(-1).to(values.dtype).flatten(2, 3) @ values
        out = (
            torch.unflatten(out, 2, (most, -1))
            .transpose(1, 2)
            .reshape(count * most, -1, out.shape[-1])
        )
        return out[self._real] if padded else out

    def _kept(self, index: int, new: Tensor) -> Tensor:
        """Store the new rows. Returns all that this pass attends to."""
        if index == len(self._cache):
            self._cache.append(new.new_zeros(self._all, new.shape[1], 0, new.shape[2]))
        if (lacking := self._extent - self._cache[index].shape[2]) > 0:
            more = lacking + max(16, self._extent // 2)
            self._cache[index] = torch.nn.functional.pad(self._cache[index], (0, 0, 0, more))
        held = self._cache[index]
        held[self._owners, :, self.positions] = new
        held = held[:, :, : self._extent]
        return held if self._whole else held.index_select(0, self._rows)


class RereadStreams:
    """For a model whose attention the engine cannot serve: reads each row anew for every token."""

    def __init__(self, module: Any, count: int) -> None:
        self._module = module
        self._tokens: list[list[int]] = [[] for _ in range(count)]

    def forget(self, row: int) -> None:
        self._tokens[row] = []

    def extend(self, rows: Sequence[int], tokens: Sequence[Sequence[int]]) -> Tensor:
        for row, new in zip(rows, tokens, strict=True):
            self._tokens[row] += new
        texts = [self._tokens[row] for row in rows]
        hidden = read_whole(self._module, texts)
        return hidden[range(len(texts)), [len(text) - 1 for text in texts]]


def read_whole(module: Any, texts: Sequence[list[int]]) -> Tensor:
    """The module's own hidden states. Padding follows the text, where a causal model is blind."""
    longest = max(map(len, texts))
    ids = torch.from_numpy(np.array([text + [0] * (longest - len(text)) for text in texts]))
    hidden: Tensor = body_of(module)(input_ids=ids.to(module.device), use_cache=False)[0]
    return hidden
