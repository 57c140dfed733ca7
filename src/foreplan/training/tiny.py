"""A tiny model from scratch: a stock Llama with a token for each word of an environment."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from foreplan.methods.subject import Subject
from foreplan.tasks.play.dialects import Words, as_word, notes_on, own_problem, words_of
from foreplan.training.settings import Settings
from foreplan.training.warm import plan_for
from foreplan.worlds.own import optional_part

_SPECIAL = ["<unknown>", "<turn>", "<end>"]
_TEMPLATE = (
    "{% for message in messages %}{{ message.content }}"
    "{{ ' <turn> ' if message.role == 'user' else ' <end> ' }}{% endfor %}"
)
_HEAD_SIZE = 8
_WALK = 40
_PLANNED = 30


def tiny_model(levels: Sequence[Subject], settings: Settings) -> tuple[Any, Any]:
    """The module and its tokenizer. The words are those met in the levels."""
    words = [*_SPECIAL, *sorted(_vocabulary(levels, settings.thinking) - {*_SPECIAL})]
    backend = Tokenizer(models.WordLevel({w: n for n, w in enumerate(words)}, _SPECIAL[0]))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(  # type: ignore[no-untyped-call]
        tokenizer_object=backend, unk_token=_SPECIAL[0], eos_token="<end>", chat_template=_TEMPLATE
    )
    config = LlamaConfig(
        vocab_size=len(words),
        hidden_size=settings.width,
        intermediate_size=2 * settings.width,
        num_hidden_layers=settings.depth,
        num_attention_heads=settings.width // _HEAD_SIZE,
        max_position_embeddings=settings.context,
        initializer_range=settings.width**-0.5 / 2,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    config._attn_implementation = "eager"  # On a few dozen tokens the fused kernel is slower.
    return LlamaForCausalLM(config), tokenizer


def _vocabulary(levels: Sequence[Subject], thinking: bool) -> set[str]:
    """What the levels declare, or else what is met on random walks and on the search's plans."""
    dialect, random, problem = Words(), Random(0), own_problem(levels[0])

    def spelt(level: Subject, actions: Iterable[Any]) -> set[str]:
        return {dialect.first(dialect.name(level, action)).strip() for action in actions}

    words = spelt(levels[0], moves := optional_part(problem, "moves") or ())
    if declared := optional_part(problem, "vocabulary"):
        words.update(map(as_word, declared))
        if moves:
            return words
    walks = [(level, [None] * _WALK) for level in levels]
    for level, steps in (*walks, *[(level, plan_for(level)) for level in levels[:_PLANNED]]):
        world = level.world
        state = start = world.start()
        for step in steps:
            words.update(words_of(level, state))
            if not (actions := world.actions(state)):
                break
            words |= spelt(level, actions)
            action = random.choice(actions) if step is None else step
            before, state = state, world.step(state, action)
            words.update(notes_on(level, start, before, state) if thinking else ())
    return words
