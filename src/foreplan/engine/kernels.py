"""Matrix products and attention, by the quickest route that the hardware has.

On x86, torch sends float32 products to MKL, which is slow on AMD processors and packs the weights
anew in every call. oneDNN, also part of torch, has neither fault.
"""

import os
import platform
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

_MANY_PAIRS = 50_000  # With fewer pairs of query and key, a call for each head does not pay.

# oneDNN and torch's wrapper each keep 1,024 kernels, one for each shape that they meet. Over a long
# run that grows by a gigabyte, while a pass needs few. Both read these when they first run.
for _setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_setting, "128")


def fast_at_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions for bfloat16, rather than emulating it."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return _cpu_has("avx512_bf16") and _onednn(device, torch.bfloat16)


@cache
def _cpu_has(feature: str) -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get(feature))
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", bool)())


@cache
def _onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether oneDNN serves this type. Its operators are not public, so they are tried first."""
    if device.type != "cpu" or platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    try:
        ones = torch.ones(16, 16, dtype=dtype)
        packed = torch.ops.mkldnn._reorder_linear_weight(ones, 16)
        return bool((_product(ones, packed) == 16).all())
    except (AttributeError, RuntimeError):
        return False


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return result


class Linear(nn.Module):
    """A linear layer for inference, its weights laid out once for the kernel that reads them."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, *, pack: bool = True) -> None:
        super().__init__()
        self._packed = pack and _onednn(weight.device, weight.dtype)
        self.bias = None if bias is None else bias.detach()
        self.weight = weight.detach()
        if self._packed:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 64)

    def unpack(self) -> None:
        """Go back to an ordinary weight."""
        if self._packed:
            self.weight, self._packed = self.weight.to_dense(), False

    def forward(self, x: Tensor) -> Tensor:
        if self._packed:
            return _product(x, self.weight, self.bias)
        return functional.linear(x, self.weight, self.bias)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, common: int) -> Tensor:
    """Attention of scaled queries, on tensors of [heads, tokens, size].

    The mask is additive, and hides none of the first `common` keys.
    """

    def weights(scores: Tensor) -> Tensor:
        scores[..., common:].add_(mask[:, common:])
        return torch.softmax(scores, -1, out=scores)

    amd = _cpu_has("sse4a")
    if amd and _onednn(query.device, query.dtype):
        # torch's fused attention multiplies with MKL. In 16 bits, `bmm` reaches oneDNN.
        if query.dtype != torch.float32:
            return torch.bmm(weights(torch.bmm(query, key.mT)), value)
        if mask.numel() >= _MANY_PAIRS:
            heads = zip(query, key, value, strict=True)
            return torch.stack([_product(weights(_product(q, k)), v.T) for q, k, v in heads])
    return functional.scaled_dot_product_attention(
        query[None], key[None], value[None], mask, scale=1.0
    )[0]
