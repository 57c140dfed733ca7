"""The model that a run starts from."""

import torch

from foreplan.core.seeds import stable_seed
from foreplan.engine.files import model_folder
from foreplan.engine.loading import decoder, opened, suits_bfloat16
from foreplan.training.environment import Environment
from foreplan.training.policy import Policy
from foreplan.training.settings import Settings
from foreplan.training.tiny import tiny_model

_LEVELS = 500


def policy_for(
    model: str | None, environment: Environment, settings: Settings, device: torch.device
) -> Policy:
    """All processes make the same one, and the caller's random state is left alone."""
    asked, context = settings.precision, settings.context
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(stable_seed(settings.seed, "weights"))
        if model is None:
            module, tokenizer = tiny_model(environment.levels(_LEVELS, "words"), settings)
            mixed = asked == "bfloat16"  # At this size, converting costs what it saves.
            policy = Policy(module, tokenizer, lora=0, mixed=mixed, context=context, tiny=True)
            return policy.to(device)
        with opened(model, folder := model_folder(model)) as (config, tokenizer):
            mixed = suits_bfloat16(config, device) if asked == "auto" else asked == "bfloat16"
            # Frozen weights need no more precision than the products that they are used in.
            module = decoder(folder, "bfloat16" if mixed and settings.lora else "float32")
            lora = settings.lora
            policy = Policy(module, tokenizer, lora=lora, mixed=mixed, context=context, tiny=False)
            return policy.to(device)
