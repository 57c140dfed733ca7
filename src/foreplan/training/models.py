"""The model that a run starts from."""

import torch

from foreplan.core.errors import InputError
from foreplan.core.seeds import stable_seed
from foreplan.engine.files import model_folder
from foreplan.engine.loading import decoder, opened, suits_bfloat16
from foreplan.tasks.play.dialects import words_of
from foreplan.training.environment import Environment
from foreplan.training.policy import Policy
from foreplan.training.settings import Settings
from foreplan.training.tiny import tiny_model

_LEVELS = 500


def policy_for(
    model: str | None,
    environment: Environment,
    settings: Settings,
    device: torch.device,
    *,
    tiny: bool = False,
) -> Policy:
    """All processes make the same one, and the caller's random state is left alone."""
    asked, context, lora = settings.precision, settings.context, settings.lora
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(stable_seed(settings.seed, "weights"))
        if model is None:
            module, tokenizer = tiny_model(environment.levels(_LEVELS, "words"), settings)
            mixed = asked == "bfloat16"  # At this size, converting costs what it saves.
            return Policy(module, tokenizer, lora=0, mixed=mixed, context=context).to(device)
        with opened(model, folder := model_folder(model)) as (config, tokenizer):
            if tiny:
                (level,) = environment.levels(1, "words")
                words = {*words_of(level, level.world.start())}
                if len(unknown := words - tokenizer.get_vocab().keys()) > len(words) / 4:
                    raise InputError(f'it is of another game, with no word "{min(unknown)}".')
            mixed = suits_bfloat16(config, device) if asked == "auto" else asked == "bfloat16"
            # Frozen weights need no more precision than the products that they are used in.
            module = decoder(folder, "bfloat16" if mixed and lora else "float32")
            return Policy(module, tokenizer, lora=lora, mixed=mixed, context=context).to(device)
