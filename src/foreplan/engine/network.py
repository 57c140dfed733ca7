"""A stock transformers decoder, run on packed tokens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.pytorch_utils import Conv1D

from foreplan.engine.kernels import Linear

_PASS: ContextVar["Attending"] = ContextVar("pass")
_NAME = "foreplan_trie"
# Arguments to attention that do not bear on its result, or whose limit `probe.reach` knows.
_HARMLESS = {"dropout", "position_ids", "cache_position", "use_cache", "sliding_window"}


class Unsupported(Exception):
    """The trie cannot serve this model exactly. The message says why."""


class Attending(Protocol):
    """The tokens of one pass, and what each of them may see."""

    layers: int
    """How many layers have attended so far."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """The next layer's attention, on tensors of [tokens, heads, size]."""


class Network(Protocol):
    """A decoder in two halves, so that only the positions in question meet the vocabulary."""

    def hidden(self, tokens: Tensor, positions: Tensor, batch: Attending) -> Tensor:
        """The last hidden state of each token."""

    def logits(self, hidden: Tensor) -> Tensor:
        """The next token's logits."""


class StockNetwork:
    """Any decoder whose layers take their attention function from transformers' registry."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._body = body_of(module)
        self._config = module.config.get_text_config()

    def hidden(self, tokens: Tensor, positions: Tensor, batch: Attending) -> Tensor:
        with self._attending(batch):
            output = self._body(
                input_ids=tokens[None], position_ids=positions[None], use_cache=False
            )
        if batch.layers < self._config.num_hidden_layers:
            raise Unsupported("not all of its layers use standard attention")
        hidden: Tensor = output[0][0]
        return hidden

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self._module.get_output_embeddings()(hidden)
        if scale := getattr(self._config, "logit_scale", None):
            logits = logits * scale
        if scale := getattr(self._config, "logits_scaling", None):
            logits = logits / scale
        if cap := getattr(self._config, "final_logit_softcapping", None):
            logits = (logits / cap).tanh() * cap
        return logits

    @contextmanager
    def _attending(self, batch: Attending) -> Iterator[None]:
        # The plain path shares the module, so its own attention has to come back.
        stock, self._config._attn_implementation = self._config._attn_implementation, _NAME
        previous = _PASS.set(batch)
        try:
            yield
        finally:
            _PASS.reset(previous)
            self._config._attn_implementation = stock


def body_of(module: Any) -> Any:
    """The decoder without its head."""
    return getattr(module, "model", module.base_model)


def pack_linear_layers(module: nn.Module, works: Callable[[], bool]) -> None:
    """Swap each ordinary linear layer for a quicker one, unless the module then no longer works.

    A few models read a layer's weight directly, which a packed weight does not allow.
    """
    places = [
        (parent, name)
        for parent in module.modules()
        for name, layer in parent.named_children()
        if type(layer) in (nn.Linear, Conv1D)
    ]
    for parent, name in places:
        layer = getattr(parent, name)
        weight = layer.weight.T if type(layer) is Conv1D else layer.weight
        setattr(parent, name, Linear(weight, layer.bias))
    if not works():
        for parent, name in places:
            getattr(parent, name).unpack()


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None = None,
    scaling: float | None = None,
    **options: object,
) -> tuple[Tensor, None]:
    for name, option in {**options, "a mask of its own": attention_mask}.items():
        if option is not None and option is not False and name not in _HARMLESS:
            raise Unsupported(f"its attention uses {name}")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    return _PASS.get().attend(query, key, value, scale)[None], None


AttentionInterface.register(_NAME, _attention)
