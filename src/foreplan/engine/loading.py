"""Loads a checked decoder from a folder, and chooses its device and precision."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.models.auto import modeling_auto
from transformers.utils import logging

from foreplan.core.errors import ForeplanError, InputError, ModelError
from foreplan.engine.files import fingerprint, first_line, quiet
from foreplan.engine.kernels import fast_at_bfloat16
from foreplan.engine.model import LocalModel

_SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


def load_local(name: str, folder: Path, dtype: str, device: str, memory: int | None) -> LocalModel:
    """The model in `folder`, ready to answer."""
    place = _device(device)
    with opened(name, folder) as (config, tokenizer):
        if dtype == "auto":
            dtype = "bfloat16" if suits_bfloat16(config, place) else "float32"
        model = LocalModel(
            lambda: decoder(folder, dtype).to(place),
            tokenizer,
            name=name,
            identity=f"{fingerprint(folder)}:{dtype}",
            memory=memory,
        )
    if plays := getattr(config, "foreplan", None):
        model.traits = {**model.traits, "plays": plays}
    return model


def suits_bfloat16(config: Any, device: torch.device) -> bool:
    """A model that was published in float32 may lose much in 16 bits, as GPT-2 does."""
    return config.dtype in (torch.bfloat16, torch.float16) and fast_at_bfloat16(device)


@contextmanager
def opened(name: str, folder: Path) -> Iterator[tuple[Any, Any]]:
    """A decoder's configuration and tokenizer. A failure within is one of loading the model."""
    try:
        with silence():
            config = AutoConfig.from_pretrained(folder, **_SAFELY)
            _check(config)
            yield config, AutoTokenizer.from_pretrained(folder, **_SAFELY)
    except Exception as error:
        cause = str(error) if isinstance(error, ForeplanError) else first_line(error)
        if "custom code" in cause:
            cause = "it needs code from its own repository, which is never run."
        failed = isinstance(error, ModelError | MemoryError | torch.OutOfMemoryError)
        kind = ModelError if failed or "allocate memory" in cause else InputError
        raise kind(f'cannot load the model "{name}": {cause}') from error


def _check(config: Any) -> None:
    kind = config.model_type
    # BERT and its kin have a causal head too, which their weights were not trained for.
    encoder = kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if (
        config.is_encoder_decoder
        or kind not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        or (encoder and not getattr(config, "is_decoder", False))
    ):
        raise InputError(
            f'"{kind}" is not a decoder-only language model in transformers '
            f"{transformers.__version__}."
        )
    # This setting would name another weights file, whatever its format.
    if not getattr(config, "transformers_weights", ".safetensors").endswith(".safetensors"):
        raise InputError("its config.json asks for weights that are not safetensors.")


def decoder(folder: Path, dtype: str) -> Any:
    loaded: Any = AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=getattr(torch, dtype),
        use_safetensors=True,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **_SAFELY,
    )
    module, report = loaded
    # transformers fills these with random numbers.
    if absent := sorted({*report["missing_keys"], *(k for k, *_ in report["mismatched_keys"])}):
        raise InputError(
            f"its weights do not match its config.json: {absent[0]} is missing or has the wrong "
            f"shape ({len(absent)} in all)."
        )
    return module


def _device(name: str) -> torch.device:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not count):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or (torch.cuda.current_device() if count else 0))
    if index >= count:
        raise InputError(f'the device "{name}" is not available: torch sees {count} CUDA devices.')
    return torch.device("cuda", index)


@contextmanager
def silence() -> Iterator[None]:
    hook = logging.set_tqdm_hook(lambda bar, args, kw: bar(*args, **{**kw, "disable": True}))
    try:
        with quiet("transformers"), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_tqdm_hook(hook)
