"""The plain path: the model's own forward pass, one sequence at a time, sharing nothing."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from foreplan.engine.jobs import Job, Sampling, Stats, attempt

# What transformers calls the state that a model carries from one token to the next.
_CARRIED = ("cache", "past_key_values", "cache_params", "state")


class PlainRunner:
    """Serves any decoder. With `carry`, a job's next token costs one position, not all of them."""

    def __init__(self, module: Any, stats: Stats, *, carry: bool) -> None:
        self._module, self._stats, self._carry = module, stats, carry
        self._trims = "logits_to_keep" in inspect.signature(module.forward).parameters
        stacks = (part for part in module.modules() if isinstance(part, nn.ModuleList))
        self._layers = [layer for stack in stacks for layer in stack]
        self._job: Job | None = None
        self._state: dict[str, object] = {}

    def clear(self) -> None:
        self._job, self._state = None, {}

    def step(self, job: Job) -> None:
        """Advance the job by one pass."""
        state = self._state if job is self._job else {}
        self.clear()
        start = job.cursor if state else 0
        with attempt([job]) as check:
            hooks = [layer.register_forward_pre_hook(lambda *_: check()) for layer in self._layers]
            try:
                wanted = len(job.tokens) - job.cursor
                carry = self._carry and isinstance(job, Sampling)
                logits, state = self.forward(job.tokens[start:], wanted, state, carry=carry)
            finally:
                for hook in hooks:
                    hook.remove()
            self._stats.count(job, start, len(job.tokens) - start)
            self._stats.passes += 1
            job.feed(logits)
            if carry and not job.done:
                self._job, self._state = job, state

    def forward(
        self, tokens: list[int], wanted: int, state: dict[str, object], *, carry: bool
    ) -> tuple[Tensor, dict[str, object]]:
        """The logits of the last `wanted` tokens, and the state to go on from."""
        ids = torch.tensor([tokens], device=self._module.device)
        trim = {"logits_to_keep": wanted} if self._trims else {}
        output = self._module(input_ids=ids, use_cache=carry, **state, **trim)
        carried = {name: value for name, value in output.items() if name in _CARRIED}
        return output.logits[0, -wanted:].float(), carried
