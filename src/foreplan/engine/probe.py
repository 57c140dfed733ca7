"""Finds out at load time how a model can be served exactly.

A configuration tells of limits that only a long text would meet. For the rest, each faster way of
running the model has to reproduce its own forward pass on a few short, branching sequences.
"""

import inspect
import sys
from typing import Any

import torch
from torch import Tensor

from foreplan.core.errors import InputError, ModelError
from foreplan.engine.jobs import Job, Stats
from foreplan.engine.network import Network, Unsupported
from foreplan.engine.plain import PlainRunner
from foreplan.engine.runner import Runner

_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
_WINDOWS = ("sliding_window", "sliding_window_size", "attention_chunk_size", "index_topk")


def context_length(config: Any) -> int:
    """The most tokens that the model can read. Recurrent and ALiBi models may state no limit."""
    names = ("max_position_embeddings", "max_seq_len", "max_target_positions")
    return next((n for name in names if (n := getattr(config, name, None) or 0) > 0), sys.maxsize)


def rope_switch(config: Any) -> int | None:
    """The length past which the model rotates every position anew, the earlier ones too."""
    rope = getattr(config, "rope_parameters", None) or {}
    lengths = [
        settings.get("original_max_position_embeddings", 0)
        for settings in (rope, *rope.values())
        if isinstance(settings, dict) and settings.get("rope_type") == "longrope"
    ]
    return min(lengths, default=None)


def reach(module: Any) -> int:
    """The length up to which each token attends to all before it, whatever follows."""
    config = module.config.get_text_config()
    if others := sorted(set(getattr(config, "layer_types", None) or ()) - _ATTENTION_LAYERS):
        raise Unsupported(f"it has {others[0]} layers")
    if getattr(module, "_is_stateful", False):
        raise Unsupported("it has recurrent layers")
    if "position_ids" not in inspect.signature(module.base_model.forward).parameters:
        raise Unsupported("it cannot be told the position of a token")
    limits = [context_length(config), *(getattr(config, name, None) or None for name in _WINDOWS)]
    limits += [getattr(part, "sliding_window", None) or None for part in module.modules()]
    if getattr(config, "attn_temperature_tuning", False):
        limits.append(config.floor_scale - 1)
    return min(limit for limit in (*limits, rope_switch(config)) if isinstance(limit, int))


class _Recording(Job):
    def __init__(self, tokens: list[int]) -> None:
        super().__init__(tokens, 0)
        self.rows: list[Tensor] = []

    def _read(self, logits: Tensor) -> None:
        self.rows += list(logits.float())
        self.cursor += len(logits)
        self.done = self.cursor == len(self.tokens)


class Probe:
    """The untouched model's logits on a text, and on a second that branches from it."""

    def __init__(self, module: Any, tokens: list[int]) -> None:
        self._device = module.device
        self._tolerance = 1e-3 if module.dtype == torch.float32 else 0.1
        self._fork = len(tokens) // 3
        self._texts = [tokens, tokens[: self._fork] + tokens[: self._fork - 1 : -1]]
        plain = PlainRunner(module, Stats(), carry=False)
        self._expected = [plain.forward(t, len(t), {}, carry=False)[0] for t in self._texts]
        if not self._expected[0].amax(-1).isfinite().all():
            raise ModelError("its logits are not finite. Try dtype float32.")
        if not self._close(*(logits[: self._fork] for logits in self._expected)):
            raise InputError("it is not a causal language model: its tokens see those after them.")

    def try_plain(self, module: Any, *, carry: bool) -> bool:
        """Whether the module still gives its logits; with `carry`, from its carried state."""
        plain, tokens = PlainRunner(module, Stats(), carry=carry), self._texts[0]
        start = len(tokens) - 1 if carry else 0
        try:
            state = plain.forward(tokens[:start], 1, {}, carry=True)[1] if carry else {}
            logits, _ = plain.forward(tokens[start:], len(tokens) - start, state, carry=carry)
        except Exception:
            return False
        return self._close(logits, self._expected[0][start:])

    def try_trie(self, network: Network, limit: int) -> int:
        """The bytes that a token takes in the pool. Raises `Unsupported` if the logits differ."""
        if limit <= self._fork + 1:
            raise Unsupported(f"it attends to only {limit} tokens")
        jobs = [_Recording(tokens[:limit]) for tokens in self._texts]
        runner = Runner(network, self._device, 2 * len(self._texts[0]), limit, Stats())
        # Half of one text is cached first; the rest of it shares a pass with the other.
        runner.step([_Recording(jobs[0].tokens[: self._fork + 1])])
        while pending := [job for job in jobs if not job.done]:
            runner.step(pending)
        for job, expected in zip(jobs, self._expected, strict=True):
            if job.error:
                raise Unsupported(str(job.error.__cause__ or job.error))
            if not self._close(torch.stack(job.rows), expected[:limit]):
                raise Unsupported("its logits change when sequences are packed together")
        return runner.pool.token_bytes

    def agrees(self, logits: Tensor) -> bool:
        """Whether these are the logits of the first text."""
        return self._close(logits, self._expected[0])

    def _close(self, found: Tensor, expected: Tensor) -> bool:
        """Whether logits agree, relative to how much they vary across the vocabulary."""
        usable = expected.isfinite().all(0) & (expected.amin(0) > -1e4)
        error = (found - expected)[:, usable].std(-1) / expected[:, usable].std(-1).clamp(min=1e-6)
        return bool(error.mean() <= self._tolerance)
