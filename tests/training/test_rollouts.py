from random import Random

import pytest
import torch
import transformers

from foreplan.core.model import Chat
from foreplan.engine.streams import CachedStreams, RereadStreams
from foreplan.tasks.play.dialects import Prose, Words
from foreplan.training import ppo, warm
from foreplan.training.environment import environment_of
from foreplan.training.models import policy_for
from foreplan.training.policy import Policy
from foreplan.training.rollout import play
from foreplan.training.settings import Settings
from foreplan.training.trainer import Trainer

MAZE = environment_of("maze")
CPU = torch.device("cpu")
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = LAYERS | {"intermediate_size": 32, "num_key_value_heads": 2}


@pytest.fixture(scope="module")
def tiny():
    return policy_for(None, MAZE, Settings(precision="float32"), CPU)


def random_policy(kind, config, tokenizer, lora=0):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), initializer_range=0.2, bos_token_id=0, eos_token_id=2,
        **config,
    )  # fmt: skip
    module = transformers.AutoModelForCausalLM.from_config(config)
    policy = Policy(module, tokenizer, lora=lora, mixed=False, context=400)
    for weight in policy.learned().values():
        weight.data += 0.05 * torch.randn_like(weight)
    return policy


def assert_trainer_reads_what_was_sampled(policy, rollouts, temperature=1.0):
    reading = policy([context for one in rollouts for context in one.contexts], temperature)
    ratios = (reading.logprobs - torch.tensor([p for one in rollouts for p in one.logprobs])).exp()
    assert ratios.tolist() == pytest.approx([1] * len(ratios), abs=1e-3)
    values = [value for one in rollouts for value in one.values]
    assert reading.values.tolist() == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize(
    ("kind", "config", "lora", "streams"),
    [
        ("llama", GROUPED, 0, CachedStreams),
        ("qwen3", GROUPED | {"head_dim": 8}, 4, CachedStreams),
        ("gpt2", LAYERS, 0, CachedStreams),
        ("mistral", GROUPED | {"sliding_window": 8}, 0, RereadStreams),
        ("bloom", LAYERS, 4, RereadStreams),
    ],
)
def test_the_probability_ratio_is_1_before_an_update(tiny, kind, config, lora, streams, history):
    policy = random_policy(kind, config, tiny.tokenizer, lora)
    assert isinstance(policy.player(1).streams, streams)
    rollouts = play(
        policy, MAZE.levels(6, 0), Words(history=history, turn_tokens=5), [0.7] * 3, 1, 4
    )
    assert {len(one.contexts) for one in rollouts} == {1 if history else 3}
    assert_trainer_reads_what_was_sampled(policy, rollouts, 0.7)


def test_no_cached_key_outlives_an_update():
    settings = Settings(precision="float32", episodes=8, minibatches=1, turns=2, learning_rate=0.1)
    trainer = Trainer(MAZE, None, settings, print)
    for _ in range(3):
        figures = trainer.iterate()
        assert figures["kl"] < 1e-6 and figures["clip_fraction"] == 0


def test_observation_tokens_get_no_loss():
    settings = Settings(precision="float32", minibatches=1, pass_tokens=1)
    trainer = Trainer(MAZE, None, settings, print)
    policy, gradients = trainer.policy, []
    (rollout,) = play(policy, MAZE.levels(1, 0), Words(turn_tokens=3), [1.0] * 3, 0)
    policy.module.model.norm.register_full_backward_hook(lambda _, __, out: gradients.extend(out))
    ppo.update(trainer.descent, [rollout], settings, 0.0, {}, Random(0))
    (context,) = rollout.contexts
    predicted = (gradients[0][0].abs().sum(-1).nonzero()[:, 0] + 1).tolist()
    assert predicted == context.own and len(context.own) <= 9
    given = [token for at, token in enumerate(context.tokens) if at not in predicted]
    shown = [word for word in policy.text.decode(given).split() if word != "<end>"]
    assert shown == [
        w for turn in rollout.episode.turns for w in f"{turn.observation} <turn>".split()
    ]


def test_a_full_context_is_begun_again_and_never_cut():
    policy = policy_for(None, MAZE, Settings(precision="float32", context=60), CPU)
    rollouts = play(policy, MAZE.levels(4, 0), Words(turn_tokens=6), [1.0] * 8, 0)
    assert all(1 < len(one.contexts) < 8 for one in rollouts)
    assert max(len(context.tokens) for one in rollouts for context in one.contexts) <= 60
    assert_trainer_reads_what_was_sampled(policy, rollouts)


@pytest.mark.parametrize("name", [SMALL, "distilbert/distilgpt2"])
def test_turns_are_framed_as_the_models_own_template_frames_them(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    policy, dialect = random_policy("llama", GROUPED, tokenizer), Prose(turn_tokens=12)
    rollouts = play(policy, MAZE.levels(3, 0), dialect, [1.0] * 2, 0)
    assert_trainer_reads_what_was_sampled(policy, rollouts)
    for rollout in rollouts:
        episode, (context,) = rollout.episode, rollout.contexts
        first, second = episode.turns
        history = ((first.observation, first.reply),)
        chat = Chat(second.observation, dialect.instruction(episode.level), history)
        read = context.tokens[: context.own[rollout.turn_ends[0]]]
        assert policy.text.decode(read) == policy.text.decode(policy.text.encode(chat))


def test_a_warm_start_teaches_only_a_turn_that_ends_at_the_goal(tiny):
    levels = MAZE.levels(20, 0)
    contexts = warm.examples(tiny, levels, Words(thinking=False), Random(0))
    lengths = set()
    for level, context in zip(levels, contexts, strict=True):
        words = tiny.text.decode(context.tokens).split()
        assert [word[1:] for word in words if word[0] == "!"] == warm.plan_for(level)
        assert words[context.own[0] - 1] == "<turn>" and context.own[-1] == len(words) - 1
        assert "<turn>" not in words[context.own[0] :]
        lengths.add(words.count("<turn>"))
    assert lengths == {1, 2, 3}
