"""Chooses how a module is run, and sends each job down the path that is exact for it."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from foreplan.core.errors import InputError
from foreplan.engine.jobs import Job, Stats
from foreplan.engine.llama import FusedLlama
from foreplan.engine.network import (
    Network,
    StockNetwork,
    Unsupported,
    pack_linear_layers,
)
from foreplan.engine.plain import PlainRunner
from foreplan.engine.probe import Probe, context_length, reach, rope_switch
from foreplan.engine.runner import Runner

_TRIE_BYTES = 200  # What the trie itself keeps for a token.


class Engine:
    """Runs jobs on a transformers decoder, which it takes over and may rearrange."""

    def __init__(self, load: Callable[[], Any], sample: list[int], memory: int | None) -> None:
        module = load().eval()
        config = module.config.get_text_config()
        self.dtype = str(module.dtype).removeprefix("torch.")
        self.device: torch.device = module.device
        self.context = context_length(config)
        self.vocabulary: int = module.get_input_embeddings().weight.shape[0]
        ends = getattr(getattr(module, "generation_config", config), "eos_token_id", None)
        self.end_tokens: set[int] = {ends} if isinstance(ends, int) else set(ends or ())
        self.stats = Stats()
        self.plain_because = ""
        self._runner: Runner | None = None
        self._plain: PlainRunner | None = None

        probe = Probe(module, [token % self.vocabulary for token in sample[: self.context]])
        if FusedLlama.suits(module) and reach(module) == self.context:
            try:
                self._runner = self._tried(FusedLlama(module), self.context, probe, memory)
                return
            except Unsupported:
                module = load().eval()  # Fusing took the first one apart.
        pack_linear_layers(module, lambda: probe.try_plain(module, carry=False))
        carry = rope_switch(config) is None and probe.try_plain(module, carry=True)
        self._plain = PlainRunner(module, self.stats, carry=carry)
        try:
            self._runner = self._tried(StockNetwork(module), reach(module), probe, memory)
        except Unsupported as reason:
            self.plain_because = str(reason)

    def _tried(self, network: Network, limit: int, probe: Probe, memory: int | None) -> Runner:
        token_bytes = probe.try_trie(network, limit) + _TRIE_BYTES
        memory = memory or _default_memory(self.device)
        if memory < token_bytes:
            raise InputError(f"memory is {memory:,} bytes, but one token takes {token_bytes:,}.")
        return Runner(network, self.device, memory // token_bytes, limit, self.stats)

    def step(self, jobs: Sequence[Job]) -> None:
        """Advance the jobs by a pass on each path."""
        limit = self._runner.reach if self._runner else 0
        if self._runner:
            self._runner.step([job for job in jobs if len(job.tokens) <= limit])
        long = next((job for job in jobs if len(job.tokens) > limit and not job.done), None)
        if self._plain and long:
            self._plain.step(long)

    def clear(self) -> None:
        """Forget all keys and values."""
        for runner in (self._runner, self._plain):
            if runner:
                runner.clear()


def _default_memory(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0] // 2
    if not hasattr(os, "sysconf"):
        return 2**31
    return min(2**32, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 4)
