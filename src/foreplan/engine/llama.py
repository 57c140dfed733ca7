"""The Llama family's layers, in far fewer operations.

When a pass holds few tokens, as in decoding, the stock modules spend more time in Python than in
arithmetic. Other families take `StockNetwork`, which this one has to match in the probe.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from foreplan.engine.kernels import Linear
from foreplan.engine.network import Attending

# Below this size, building a kernel for each new number of rows costs more than it saves.
_WORTH_PACKING = 2**16


@dataclass(frozen=True)
class _Layer:
    attention_gain: Tensor
    qkv: Linear
    head_gain: Tensor | None
    """Qwen3 normalises each query head and key head."""
    out: Linear
    mlp_gain: Tensor
    gate_up: Linear
    down: Linear


class FusedLlama:
    """Holds a copy of the weights. Sums and norms are in float32 whatever the weights are."""

    @staticmethod
    def suits(module: Any) -> bool:
        config = module.config
        return (
            config.model_type in ("llama", "mistral", "qwen2", "qwen3")
            and config.hidden_act == "silu"
            and all(type(m) is nn.Linear for n, m in module.named_modules() if n.endswith("_proj"))
        )

    def __init__(self, module: Any, *, consume: bool = True) -> None:
        """With `consume`, each stock layer is freed as soon as it is copied."""
        config, model = module.config, module.model
        self._dtype: torch.dtype = module.dtype
        self._heads = [config.num_attention_heads, config.num_key_value_heads]
        self._epsilon = torch.tensor(config.rms_norm_eps, device=module.device)
        self._scale = model.layers[0].self_attn.scaling
        self._size: int = model.layers[0].self_attn.head_dim
        self._embed, self._rotary = model.embed_tokens, model.rotary_emb
        self._gain = model.norm.weight.float()
        # Logits rounded to 16 bits would double the error of a score. A CPU can afford better.
        self._head_dtype = torch.float32 if module.device.type == "cpu" else self._dtype
        self._head = _linear(module.lm_head.weight.to(self._head_dtype))
        stock = model.layers if consume else list(model.layers)
        self._layers = [self._fuse(stock.pop(0)) for _ in range(len(stock))]

    def _fuse(self, layer: Any) -> _Layer:
        attention, mlp = layer.self_attn, layer.mlp
        # Rotary embedding turns elements i and i + size/2 of a head together. Put side by side,
        # they are a complex number, and turning them is one multiplication.
        paired = torch.arange(sum(self._heads) * self._size).view(-1, 2, self._size // 2).mT
        values = paired.numel() + torch.arange(attention.v_proj.out_features)
        order = torch.cat([paired.flatten(), values])
        head_gain = None
        if hasattr(attention, "q_norm"):
            norms = zip((attention.q_norm, attention.k_norm), self._heads, strict=True)
            head_gain = torch.cat([norm.weight.float().expand(heads, -1) for norm, heads in norms])
            head_gain = head_gain[:, order[: self._size]]
        return _Layer(
            layer.input_layernorm.weight.float(),
            _joined(attention.q_proj, attention.k_proj, attention.v_proj, order=order),
            head_gain,
            _joined(attention.o_proj),
            layer.post_attention_layernorm.weight.float(),
            _joined(mlp.gate_proj, mlp.up_proj),
            _joined(mlp.down_proj),
        )

    def hidden(self, tokens: Tensor, positions: Tensor, batch: Attending) -> Tensor:
        x: Tensor = self._embed(tokens).float()
        size = self._size
        cos, sin = (part[0, :, None, : size // 2] for part in self._rotary(x, positions[None]))
        turn = torch.complex(cos, sin)
        rotated = sum(self._heads)
        for layer in self._layers:
            qkv = layer.qkv.forward(self._norm(x, layer.attention_gain)).view(len(x), -1, size)
            qk = qkv[:, :rotated].float()
            if layer.head_gain is not None:
                qk = self._norm(qk, layer.head_gain, torch.float32)
            qk.view(turn.dtype).mul_(turn)
            qkv[:, :rotated] = qk
            query, key, value = qkv.split_with_sizes([*self._heads, self._heads[1]], 1)
            x += layer.out.forward(batch.attend(query, key, value, self._scale).flatten(1))
            gate, up = layer.gate_up.forward(self._norm(x, layer.mlp_gain)).chunk(2, -1)
            x += layer.down.forward(silu(gate).mul_(up))
        return self._norm(x, self._gain, self._head_dtype)

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head.forward(hidden)

    def _norm(self, x: Tensor, gain: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        scale = torch.addcmul(self._epsilon, length, length, value=1 / x.shape[-1]).rsqrt_()
        return (x * scale).mul_(gain).to(dtype or self._dtype)


def _joined(*layers: Any, order: Tensor | slice = slice(None)) -> Linear:
    """One layer that gives the outputs of several, side by side."""
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])[order]
    return _linear(torch.cat([layer.weight for layer in layers])[order], bias)


def _linear(weight: Tensor, bias: Tensor | None = None) -> Linear:
    return Linear(weight, bias, pack=weight.numel() >= _WORTH_PACKING)
