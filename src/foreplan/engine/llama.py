"""The Llama family's layers, in a third of the operations.

When a pass holds few tokens, as in decoding, the stock modules spend more time in Python than in
arithmetic. Other families take `StockNetwork`, which this one has to match in the probe.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from foreplan.engine.attention import Pass
from foreplan.engine.kernels import Linear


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
    """Takes the module's layers apart. Sums and norms are in float32 whatever the weights are."""

    @staticmethod
    def suits(module: Any) -> bool:
        config = module.config
        return (
            config.model_type in ("llama", "mistral", "qwen2", "qwen3")
            and config.hidden_act == "silu"
            and all(type(m) is nn.Linear for n, m in module.named_modules() if n.endswith("_proj"))
        )

    def __init__(self, module: Any) -> None:
        config, model = module.config, module.model
        self._dtype: torch.dtype = module.dtype
        self._heads = [config.num_attention_heads, config.num_key_value_heads]
        self._epsilon = torch.tensor(config.rms_norm_eps, device=module.device)
        self._scale = model.layers[0].self_attn.scaling
        self._embed, self._rotary = model.embed_tokens, model.rotary_emb
        self._gain = model.norm.weight.float()
        self._head = _joined(module.lm_head)
        # Each stock layer is freed as soon as it is copied.
        self._layers = [self._fuse(model.layers.pop(0)) for _ in range(len(model.layers))]

    def _fuse(self, layer: Any) -> _Layer:
        attention, mlp = layer.self_attn, layer.mlp
        head_gain = None
        if hasattr(attention, "q_norm"):
            norms = zip((attention.q_norm, attention.k_norm), self._heads, strict=True)
            head_gain = torch.cat([norm.weight.float().expand(heads, -1) for norm, heads in norms])
        return _Layer(
            layer.input_layernorm.weight.float(),
            _joined(attention.q_proj, attention.k_proj, attention.v_proj),
            head_gain,
            _joined(attention.o_proj),
            layer.post_attention_layernorm.weight.float(),
            _joined(mlp.gate_proj, mlp.up_proj),
            _joined(mlp.down_proj),
        )

    def hidden(self, tokens: Tensor, positions: Tensor, batch: Pass) -> Tensor:
        x: Tensor = self._embed(tokens).float()
        cos, sin = (part[0, :, None] for part in self._rotary(x, positions[None]))
        size = cos.shape[-1]
        # With this sign in the sine, rotating half of a head is a roll.
        sin = torch.cat((-sin[..., : size // 2], sin[..., size // 2 :]), -1)
        rotated = sum(self._heads)
        for layer in self._layers:
            qkv = layer.qkv.forward(self._norm(x, layer.attention_gain)).view(len(x), -1, size)
            qk = qkv[:, :rotated]
            if layer.head_gain is not None:
                qk.copy_(self._norm(qk.float(), layer.head_gain))
            torch.addcmul(qk * cos, qk.roll(size // 2, -1), sin, out=qk)
            query, key, value = qkv.transpose(0, 1).split_with_sizes([*self._heads, self._heads[1]])
            x += layer.out.forward(batch.attend(query, key, value, self._scale).flatten(1))
            gate, up = layer.gate_up.forward(self._norm(x, layer.mlp_gain)).chunk(2, -1)
            x += layer.down.forward(silu(gate).mul_(up))
        return self._norm(x, self._gain)

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head.forward(hidden).float()

    def _norm(self, x: Tensor, gain: Tensor) -> Tensor:
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        scale = torch.addcmul(self._epsilon, length, length, value=1 / x.shape[-1]).rsqrt_()
        return (x * scale).mul_(gain).to(self._dtype)


def _joined(*layers: Any) -> Linear:
    """One layer that gives the outputs of several, side by side."""
    if len(layers) == 1:
        return Linear(layers[0].weight, layers[0].bias)
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return Linear(torch.cat([layer.weight for layer in layers]), bias)
