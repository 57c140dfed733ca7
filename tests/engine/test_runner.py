"""Sharing, the memory cap and the context."""

import numpy as np
import pytest
import torch
from engine.tiny import Reference, random_module
from hypothesis import given, settings
from hypothesis import strategies as st

from foreplan.core.errors import InputError, ModelError, PromptTooLong
from foreplan.core.model import Generate, Score
from foreplan.engine import attention

TOKEN_BYTES = 4 * (2 * 2 * 16 + 32) + 200
words = st.lists(st.sampled_from(["a", "b ", "the table "]), max_size=4).map("".join)


@pytest.fixture(scope="module")
def cramped(tiny):
    return tiny.engine(memory=90 * TOKEN_BYTES)


@settings(max_examples=25)
@given(st.lists(st.tuples(words, words, st.integers(1, 12)), min_size=1, max_size=6))
def test_any_batch_agrees_in_a_pool_that_holds_only_part_of_it(tiny, cramped, cases):
    pairs = [(Score(p, (c,)), Generate(p, max_tokens=count)) for p, c, count in cases]
    replies = iter(cramped.answer([request for pair in pairs for request in pair]))
    for prompt, continuation, count in cases:
        assert next(replies).logprobs[0] == pytest.approx(
            tiny.score(prompt, continuation), abs=1e-3
        )
        assert next(replies).texts[0] == tiny.greedy(prompt, count)


def test_samples_that_outgrow_the_pool_together_take_turns(model, cramped):
    request = Generate("go", max_tokens=70, temperature=0.7, n=5)
    assert cramped.answer([request]) == model.answer([request])


def test_passes_of_a_few_tokens_agree(tiny, monkeypatch):
    monkeypatch.setitem(attention.COSTS, "cpu", attention.Costs(26, 16, 5, 0))
    monkeypatch.setattr("foreplan.engine.runner._LOGIT_ROWS", 48)
    choices = ["x" * 150, "x" * 90 + "y" * 30]
    expected = [tiny.score("ab" * 40, choice) for choice in choices]
    assert tiny.engine().score("ab" * 40, choices) == pytest.approx(expected, abs=1e-3)


def test_each_distinct_token_is_computed_once_in_one_pass(model):
    model.score("p" * 99, ["abc", "abd", "xyz"])
    assert (model.stats.computed_prompt_tokens, model.stats.passes) == (104, 1)
    model.score("p" * 99, ["abe"])
    assert (model.stats.prompt_tokens, model.stats.passes) == (109 + 103, 1)


def test_clearing_the_cache_computes_everything_again(model):
    first = model.score("prompt", ["a"])
    model.clear_cache()
    assert model.score("prompt", ["a"]) == first
    assert model.stats.computed_prompt_tokens == 14


def test_unrelated_sequences_attend_apart_and_siblings_together():
    one, other = np.arange(1000), np.arange(1000, 2000)
    segments = [(np.append(path, 3000 + i), 1) for i, path in enumerate([one, other] * 4)]
    groups = list(attention._group(segments, attention.COSTS["cpu"]))
    assert [[path[0] for path, _ in group] for group in groups] == [[0] * 4, [1000] * 4]


def test_a_request_larger_than_the_pool_is_refused_with_the_numbers(cramped):
    with pytest.raises(PromptTooLong, match=r"needs 101 tokens.*room for 90"):
        cramped.score("x" * 100, ["y"])
    with pytest.raises(PromptTooLong, match="needs 91 tokens"):
        cramped.generate("x" * 80, max_tokens=50)
    assert cramped.score("x" * 89, ["y"])[0] < 0


def test_a_prompt_past_the_context_is_refused_with_the_numbers(model):
    for ask in (model.generate, model.next_token_probs, lambda text: model.score(text[1:], "x")):
        with pytest.raises(PromptTooLong, match=r"513 tokens.*holds 512"):
            ask("x" * 512)


def test_generation_is_cut_off_where_the_context_ends(model):
    (reply,) = model.answer([Generate("x" * 506, max_tokens=100)])
    assert (reply.generated_tokens, reply.cut_off) == (5, (True,))


def test_logits_that_are_not_finite_are_an_error_and_not_a_score():
    module = random_module()
    plain = Reference(module)
    module.model.embed_tokens.weight.data[plain.tokenizer("#").input_ids[1]] = torch.nan
    model = plain.engine()
    with pytest.raises(ModelError, match="not finite"):
        model.score("a # b", ["c"])
    assert model.score("a b", ["c"]) == pytest.approx([plain.score("a b", "c")], abs=1e-3)


def test_a_pass_that_fails_leaves_nothing_in_the_cache(tiny, model, monkeypatch):
    def exhausted(*args):
        raise torch.OutOfMemoryError("out of memory\nand many details")

    with monkeypatch.context() as patch:
        patch.setattr("foreplan.engine.kernels.attend", exhausted)
        with pytest.raises(ModelError, match=r"out of memory$"):
            model.score("a b", ["c"])
    assert model.score("a b", ["c"]) == pytest.approx([tiny.score("a b", "c")], abs=1e-3)


def test_a_token_without_an_embedding_is_refused():
    plain = Reference(random_module())
    plain.tokenizer.add_tokens(["<new>"])
    with pytest.raises(InputError, match="<new>"):
        plain.engine().generate("a <new>")
