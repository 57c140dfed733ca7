"""The model under training, with its value head: read by the trainer, and run by the engine."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from foreplan.core.errors import InputError
from foreplan.engine.llama import FusedLlama
from foreplan.engine.network import Network, StockNetwork, Unsupported
from foreplan.engine.probe import Probe, context_length, reach
from foreplan.engine.streams import CachedStreams, RereadStreams, Streams, read_whole
from foreplan.engine.text import Text

_VALUE_GAIN = 4.0


@dataclass
class Context:
    """Token ids exactly as the model read and wrote them."""

    tokens: list[int]
    own: list[int] = field(default_factory=list)
    """The positions of the tokens that the model chose. Only these are learned from."""


class Reading(NamedTuple):
    """A number for each of the model's own tokens."""

    logprobs: Tensor
    entropies: Tensor
    values: Tensor


class Player(NamedTuple):
    """The weights as they stood at one moment, with a cache of their own."""

    streams: Streams
    logits: Callable[[Tensor], Tensor]


class Policy(nn.Module):
    def __init__(
        self, module: Any, tokenizer: Any, *, lora: int, mixed: bool, context: int
    ) -> None:
        super().__init__()
        self.tokenizer, self.text, self.mixed = tokenizer, Text(tokenizer), mixed
        self.context = min(context, context_length(module.config.get_text_config()))
        ends = module.generation_config.eos_token_id
        self.end_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._playing_in = torch.bfloat16 if mixed else torch.float32
        self.plays_as_it_learns = not mixed
        """If not, rounding sets the engine's probabilities a little apart from the trainer's."""
        self._network = _fastest_network(module.eval(), self.context)
        self.value = nn.Linear(module.get_output_embeddings().weight.shape[1], 1)
        nn.init.zeros_(self.value.weight), nn.init.zeros_(self.value.bias)
        self._has_lora = bool(lora)
        if lora:
            from peft import LoraConfig, get_peft_model

            config = LoraConfig(r=lora, lora_alpha=2 * lora, target_modules="all-linear")
            module = get_peft_model(module, config)
        self.model = module
        self.eval()  # With dropout, the model that learns would not be the one that played.

    @property
    def module(self) -> Any:
        return self.model.get_base_model() if self._has_lora else self.model

    def learned(self) -> dict[str, nn.Parameter]:
        return {name: one for name, one in self.named_parameters() if one.requires_grad}

    def forward(self, contexts: Sequence[Context], temperature: float = 1.0) -> Reading:
        module, device = self.module, self.value.weight.device
        rows = np.repeat(np.arange(len(contexts)), [len(one.own) for one in contexts])
        before = np.array([at - 1 for one in contexts for at in one.own])
        chosen = np.array([one.tokens[at] for one in contexts for at in one.own])
        with torch.autocast(device.type, torch.bfloat16, enabled=self.mixed):
            hidden = read_whole(module, [one.tokens[: one.own[-1]] for one in contexts])
            places = torch.from_numpy(rows * hidden.shape[1] + before).to(device)
            hidden = hidden.flatten(0, 1).index_select(0, places)
            logits = StockNetwork(module).logits(hidden)
        logprobs = (logits.float() / temperature).log_softmax(-1)
        return Reading(
            logprobs.gather(1, torch.from_numpy(chosen).to(device)[:, None])[:, 0],
            -(logprobs.exp() * logprobs).sum(-1),
            self.values(hidden),
        )

    def values(self, hidden: Tensor) -> Tensor:
        # At a fixed length, the head suits one learning rate whatever the model's scale.
        values: Tensor = self.value(nn.functional.normalize(hidden.float(), dim=-1))[:, 0]
        return _VALUE_GAIN * values

    @torch.no_grad()
    def player(self, count: int) -> Player:
        """Made anew after each update, so no cached key outlives its weights."""
        module = self.module
        if self._has_lora or module.dtype != self._playing_in:
            module = self.merged(self._playing_in)
        if self._network is None:
            return Player(RereadStreams(module, count), StockNetwork(module).logits)
        network = self._network(module)
        return Player(CachedStreams(network, count, module.device), network.logits)

    def merged(self, dtype: torch.dtype) -> Any:
        """A copy that is an ordinary transformers model."""
        module = deepcopy(self.model)
        if self._has_lora:
            module = module.float().merge_and_unload()
        # Not `to`, which would also round the rotary frequencies.
        for parameter in module.parameters():
            parameter.data = parameter.data.to(dtype)
        return module

    def save(self, folder: str, traits: dict[str, Any]) -> None:
        """In float32, since a short run changes a weight by less than 16 bits resolve."""
        module = self.merged(torch.float32)
        module.config.foreplan = traits
        module.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


@torch.no_grad()
def _fastest_network(module: Any, context: int) -> Callable[[Any], Network] | None:
    """The quickest way to run the module that gives its own logits; None is the plain one."""
    tokens = [
        7 * n % module.get_input_embeddings().weight.shape[0] for n in range(min(24, context))
    ]
    probe = Probe(module, tokens)
    ours = StockNetwork(module).logits(read_whole(module, [tokens])[0])
    if not probe.agrees(ours.float()):
        raise InputError("its logits are not a function of its last hidden state that is known.")
    networks: list[Callable[[Any], Network]] = [partial(FusedLlama, consume=False), StockNetwork]
    for network in networks if FusedLlama.suits(module) else networks[1:]:
        try:
            if reach(module) >= context:
                probe.try_trie(network(module), context)
                return network
        except Unsupported:
            continue
    return None
