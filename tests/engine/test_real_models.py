"""The engine against plain transformers, on trained models."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from engine.tiny import GPT2, SMOL, Reference
from transformers import AutoModelForCausalLM, AutoTokenizer

from foreplan.core.model import Chat, Generate, NextToken, Score
from foreplan.lm.load import load_model

RULES = "A block can be moved only if it is clear. The hand holds one block at a time.\n" * 3
PROMPTS = [RULES + f"The {colour} block is on the table. So the" for colour in ("red", "blue")]
PROMPTS += ["Ünïcödé 日本語 🙂 is written with", "1, 2, 3, 1, 2, 3, 1,"]
CHOICES = (" block", " block is clear", " hand is empty.")
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module", params=[SMOL, GPT2])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return load_model(name, dtype="float32", device="cpu")


@pytest.fixture(scope="module")
def plain(name, model):
    settings = {"local_files_only": True}
    module = AutoModelForCausalLM.from_pretrained(name, dtype="float32", **settings)
    return Reference(module, AutoTokenizer.from_pretrained(name, **settings))


@pytest.fixture(scope="module")
def expected(plain):
    return {p: ([plain.score(p, c) for c in CHOICES], plain.greedy(p, 6)) for p in PROMPTS}


def check(model, expected, prompts):
    kinds = [(Score(p, CHOICES), Generate(p, max_tokens=6), NextToken(p, 1)) for p in prompts]
    replies = iter(model.answer([request for three in kinds for request in three]))
    for prompt in prompts:
        scores, text = expected[prompt]
        assert next(replies).logprobs == pytest.approx(scores, abs=1e-3)
        assert next(replies).texts == (text,)
        assert text.startswith(next(replies).texts[0])


def test_a_mixed_batch_agrees_cold_and_warm(model, expected):
    assert not model.plain_because
    model.clear_cache()
    check(model, expected, PROMPTS)
    check(model, expected, PROMPTS)


def test_threads_agree(model, expected):
    model.clear_cache()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda prompt: check(model, expected, [prompt]), PROMPTS))


def test_agrees_after_eviction(name, expected):
    model = load_model(
        name, dtype="float32", device="cpu", memory={SMOL: "4.5MB", GPT2: "7MB"}[name]
    )
    check(model, expected, PROMPTS)
    before = model.stats.computed_prompt_tokens
    check(model, expected, PROMPTS)
    assert model.stats.computed_prompt_tokens > before


@cuda
def test_cuda_agrees(name, expected):
    model = load_model(name, dtype="float32", device="cuda")
    assert not model.plain_because
    check(model, expected, PROMPTS)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_bfloat16_is_close(name, expected, device):
    model = load_model(name, dtype="bfloat16", device=device)
    scores = model.score(PROMPTS[0], CHOICES)
    assert scores == pytest.approx(expected[PROMPTS[0]][0], abs={SMOL: 0.3, GPT2: 1.5}[name])


def test_a_long_recorded_prompt_agrees(model, plain, data):
    with (data / "traces" / "rap_blocksworld.jsonl").open() as lines:
        row = json.loads(next(lines))
    prompt, choices = row["prompt"][-2800:], row["continuations"]
    assert model.score(prompt, choices) == pytest.approx([plain.score(prompt, *choices)], abs=1e-3)


def test_siblings_are_all_scored_from_a_token_that_spans_the_seam(model, plain):
    # The space joins "yes", but stays a token of its own before a line break.
    start = len(plain.tokenizer("The answer is").input_ids)
    scores = [plain.score("The answer is ", choice, start) for choice in ("yes", "\n")]
    assert model.score("The answer is ", ["yes", "\n"]) == pytest.approx(scores, abs=1e-3)


def test_an_empty_prompt_is_the_start_of_a_text(model, plain):
    score = plain.score(plain.tokenizer.bos_token, "Hello")
    assert model.score("", ["Hello", ""]) == pytest.approx([score, 0], abs=1e-3)
    assert model.score("Hel", ["lo"]) == pytest.approx([score], abs=1e-3)


def test_a_stop_string_may_span_tokens(model):
    assert model.generate("1, 2, 3, 4,", stop=["7, 8", "never"]) == [" 5, 6, "]


def test_a_chat_reply_ends_with_its_turn():
    reply = load_model(SMOL).answer([Generate(Chat("What is the capital of France?"))])[0]
    assert "Paris" in reply.texts[0]
    assert "<|" not in reply.texts[0]
    assert reply.cut_off == (False,)
