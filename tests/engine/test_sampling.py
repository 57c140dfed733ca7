import math
from collections import Counter
from dataclasses import replace

import pytest
import torch
from engine.tiny import Reference, random_module

from foreplan.core.model import Generate
from foreplan.engine.draft import Drafter, spell
from foreplan.engine.jobs import pick


def assert_drawn_from(counts, probabilities):
    total = counts.total()
    for outcome, p in probabilities.items():
        assert abs(counts[outcome] - total * p) <= 4 * math.sqrt(total * p * (1 - p)) + 1


@pytest.mark.parametrize("temperature", [0.5, 2.0])
def test_picks_follow_the_softmax_within_and_across_blocks(temperature):
    logits = torch.full([1000], -torch.inf)
    logits[[0, 1, 255, 256, 999]] = torch.tensor([1.0, 0.0, 0.5, 1.5, -1.0])
    counts = Counter(pick(logits, temperature, seed) for seed in range(4000))
    assert_drawn_from(counts, dict(enumerate((logits / temperature).softmax(0).tolist())))


def test_a_vanishing_temperature_is_greedy():
    assert {pick(torch.tensor([1.0, 30.0, 2.0]), t, 0) for t in (0, 1e-300, 1e-20)} == {1}


def test_samples_follow_the_model(model):
    counts = Counter(model.generate("ab", max_tokens=1, temperature=1, n=3000, seed=0))
    assert_drawn_from(counts, model.next_token_probs("ab", top=1000))


def test_next_token_probabilities_are_the_models(tiny, model):
    probabilities = model.next_token_probs("ab", top=1000)
    assert sum(probabilities.values()) == pytest.approx(1, abs=1e-4)
    assert probabilities["c"] == pytest.approx(math.exp(tiny.score("ab", "c")), rel=1e-3)


@pytest.mark.parametrize("temperature", [0, 0.05, 1])
def test_a_sample_depends_on_neither_batch_nor_draft(tiny, model, monkeypatch, temperature):
    request = Generate("abcabcab", max_tokens=40, temperature=temperature, n=3, seed=7)
    batched = model.answer([Generate("other", temperature=1), replace(request, n=5)])[1]
    model.clear_cache()
    passes = model.stats.passes
    (drafted,) = model.answer([request])
    assert temperature or model.stats.passes - passes < 20
    monkeypatch.setattr(Drafter, "draft", lambda *args: [])
    assert tiny.engine().answer([request]) == [drafted]
    assert batched.texts[:3] == drafted.texts


def test_samples_differ_by_seed_and_by_index(model):
    texts = [model.generate("a", max_tokens=9, temperature=1, n=2, seed=s) for s in (0, 1, None)]
    assert len({text for pair in texts for text in pair}) == 6


def test_every_end_token_of_the_generation_config_ends_a_text():
    plain = Reference(random_module())
    first = int(plain.logprobs(plain.tokenizer("ab").input_ids)[-1].argmax())
    plain.module.generation_config.eos_token_id = [2, first]
    (reply,) = plain.engine().answer([Generate("ab", n=2)])
    assert (reply.texts, reply.cut_off, reply.generated_tokens) == (("", ""), (False, False), 2)


def test_a_text_is_cut_at_its_first_stop_string_whatever_its_characters(model, monkeypatch):
    script = model._text.encode("é日本🙂 and 日本語 more")[1:]
    written = iter(script)
    monkeypatch.setattr("foreplan.engine.jobs.pick", lambda *args: next(written))
    assert model.generate("a", stop=["語", "本語", "more"]) == ["é日本🙂 and 日"]
    assert len(list(written)) == len(" more")


def test_drafts_copy_from_the_text_and_from_earlier_replies():
    drafter = Drafter()
    drafter.remember(spell([7, 8, 9]))
    assert [token for token, _ in drafter.draft(spell([1, 2, 3, 4, 1]), 3, 0.1)] == [2, 3, 4]
    assert [token for token, _ in drafter.draft(spell([1, 7]), 9, 0.1)] == [8, 9]


def test_drafts_that_keep_failing_stop():
    drafter, text = Drafter(), spell([1, 2, 1])
    for _ in range(50):
        drafter.learn(drafter.draft(text, 3, 0.1), [5])
    assert drafter.draft(text, 3, 0.1) == []
