"""One step of gradient descent, over as many passes and processes as it takes."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foreplan.core.errors import ModelError
from foreplan.training.policy import Context, Policy, Reading

_MAX_NORM = 1.0
_LAYER = re.compile(r"\.\d+\.")

Loss = Callable[[Reading, Tensor], Tensor]
"""From a reading of some tokens, and their numbers in the batch, to the loss of each."""


class Batch:
    """Contexts, with their own tokens numbered from first to last."""

    def __init__(self, contexts: Sequence[Context], pass_tokens: int, device: torch.device) -> None:
        self.contexts, self._pass_tokens, self._device = contexts, pass_tokens, device
        self._starts = np.cumsum([0, *(len(one.own) for one in contexts)]).tolist()

    def passes(self, chosen: Sequence[int]) -> Iterator[tuple[list[Context], Tensor]]:
        """Those contexts in groups of like length, each with the numbers of its tokens."""
        waiting = sorted(chosen, key=lambda at: -len(self.contexts[at].tokens))
        while waiting:
            size = max(1, self._pass_tokens // len(self.contexts[waiting[0]].tokens))
            group, waiting = waiting[:size], waiting[size:]
            numbers = [n for at in group for n in range(self._starts[at], self._starts[at + 1])]
            there = torch.from_numpy(np.array(numbers)).to(self._device)
            yield [self.contexts[at] for at in group], there


class Descent:
    def __init__(self, policy: Policy, accelerator: Any, optimizer: str) -> None:
        self.policy, self._accelerator, self._muon = policy, accelerator, optimizer == "muon"
        self._shared = accelerator.prepare_model(policy)
        self._parameters = list(policy.learned().values())
        self.restart()

    def restart(self) -> None:
        """Forget the optimisers' moments. Muon is for the matrices inside the layers alone."""
        learned = self.policy.learned()
        inner = [n for n, p in learned.items() if self._muon and p.ndim == 2 and _LAYER.search(n)]
        matrices = [learned.pop(name) for name in inner]
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(learned.values(), betas=(0.9, 0.99), fused=True)
        ]
        if matrices:
            like_adam = {"weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
            self._optimizers.append(torch.optim.Muon(matrices, momentum=0.9, **like_adam))  # type: ignore[arg-type]

    def moments(self) -> dict[str, dict[str, Tensor]]:
        """The optimisers' own state, by the name of the weight."""
        names = {parameter: name for name, parameter in self.policy.learned().items()}
        return {
            names[parameter]: optimizer.state[parameter]
            for optimizer in self._optimizers
            for parameter in optimizer.param_groups[0]["params"]
        }

    def step(
        self, batch: Batch, chosen: Sequence[int], loss: Loss, rate: float, temperature: float = 1.0
    ) -> float:
        """Lower the mean loss of the chosen contexts' own tokens, and return it."""
        passes = list(batch.passes(chosen))
        tokens = torch.tensor(float(sum(len(numbers) for _, numbers in passes)))
        tokens = self._accelerator.reduce(tokens.to(self._accelerator.device), "mean")
        total = torch.zeros_like(tokens)
        for left, (contexts, numbers) in enumerate(passes, 1 - len(passes)):
            with self._accelerator.no_sync(self._shared) if left else nullcontext():
                share = loss(self._shared(contexts, temperature), numbers).sum() / tokens
                self._accelerator.backward(share)
            total += share.detach()
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, _MAX_NORM, foreach=True)
        mean = float(self._accelerator.reduce(total, "mean"))
        if not (norm.isfinite() and np.isfinite(mean)):
            raise ModelError("the loss is not finite.")
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        return mean
