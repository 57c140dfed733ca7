"""Whichever path a model takes, its numbers are those of its own forward pass."""

import pytest
import torch
from engine.tiny import Reference, random_module

from foreplan.core.errors import InputError
from foreplan.core.model import Generate, Score
from foreplan.engine.llama import FusedLlama

TEXT = "The quick brown fox jumps over the lazy dog, and the dog wakes up."
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0}
SHARING = [
    ("llama", {"attention_bias": True, "mlp_bias": True}),
    ("llama", {"rope_parameters": YARN}),
    ("llama", {"hidden_act": "gelu"}),
    ("qwen2", {}),
    ("qwen3", {}),
    ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    ("gpt_neox", {}),
    ("opt", {"ffn_dim": 48}),
    ("granite", {"logits_scaling": 4.0}),
    ("cohere", {}),
    ("mixtral", {}),
    # These share only as long as a sequence is short.
    ("mistral", {"sliding_window": 32}),
    ("gemma3_text", {"sliding_window": 32}),
    ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 32}),
]
PLAIN = [
    ("bloom", {}),
    ("falcon", {"alibi": True, "head_dim": None}),
    ("gemma2", {"attn_logit_softcapping": 1.0}),
    ("gpt_oss", {"num_local_experts": 4}),
    ("mamba", {}),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}),
]


def check(model, plain):
    prompts = [TEXT[:length] for length in (8, 27, len(TEXT))]
    scores = model.answer([Score(prompt, (" a", " be")) for prompt in prompts])
    texts = model.answer([Generate(prompt, max_tokens=8) for prompt in prompts])
    for prompt, score, text in zip(prompts, scores, texts, strict=True):
        expected = [plain.score(prompt, " a"), plain.score(prompt, " be")]
        assert score.logprobs == pytest.approx(expected, abs=1e-3)
        assert text.texts == (plain.greedy(prompt, 8),)


@pytest.mark.parametrize(("kind", "settings"), SHARING + PLAIN)
@pytest.mark.parametrize("device", ["cpu", "cuda"][: 1 + torch.cuda.is_available()])
def test_agrees_with_the_stock_model(kind, settings, device):
    plain = Reference(random_module(kind, **settings))
    model = plain.engine(to=device)
    assert bool(model.plain_because) == ((kind, settings) in PLAIN)
    check(model, plain)


@pytest.mark.parametrize(("kind", "settings"), SHARING[:2] + SHARING[3:5])
def test_the_llama_family_runs_fused(kind, settings):
    model = Reference(random_module(kind, **settings)).engine()
    assert isinstance(model._engine._runner._network, FusedLlama)


def test_a_fused_model_that_fails_the_probe_runs_on_its_stock_layers(tiny, monkeypatch):
    logits = FusedLlama.logits
    monkeypatch.setattr(FusedLlama, "logits", lambda *args: 1.01 * logits(*args))
    check(tiny.engine(), tiny)


def test_a_model_that_sees_ahead_is_refused():
    with pytest.raises(InputError, match="not a causal"):
        Reference(random_module("bert")).engine()
