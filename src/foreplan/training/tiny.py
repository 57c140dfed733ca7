"""A tiny model from scratch: a stock Llama with a token for each word of an environment."""

from collections.abc import Sequence
from random import Random
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from foreplan.tasks.play.dialects import Level, Words, notes_on, own_problem, words_of
from foreplan.training.settings import Settings

_SPECIAL = ["<unknown>", "<turn>", "<end>"]
_TEMPLATE = (
    "{% for message in messages %}{{ message.content }}"
    "{{ ' <turn> ' if message.role == 'user' else ' <end> ' }}{% endfor %}"
)
_HEAD_SIZE = 8
_WALK = 40


def tiny_model(levels: Sequence[Level], settings: Settings) -> tuple[Any, Any]:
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


def _vocabulary(levels: Sequence[Level], thinking: bool) -> set[str]:
    """What the levels declare, or else what random walks meet."""
    dialect, random, words = Words(), Random(0), set[str]()
    if hasattr(problem := own_problem(levels[0]), "vocabulary") and hasattr(problem, "moves"):
        actions = [dialect.first(dialect.name(levels[0], move)).strip() for move in problem.moves]
        return {*problem.vocabulary(), *actions}
    for level in levels:
        world = level.world
        state = start = world.start()
        for _ in range(_WALK):
            words.update(words_of(level, state))
            if not (actions := world.actions(state)):
                break
            words.update(dialect.first(dialect.name(level, one)).strip() for one in actions)
            before, state = state, world.predict(state, random.choice(actions))[0]
            words.update(notes_on(level, start, before, state) if thinking else ())
    return words
