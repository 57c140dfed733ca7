"""From a model's name to the model."""

import os
import re
from importlib.util import find_spec

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.model import LanguageModel
from foreplan.lm.uniform import UniformModel

DTYPES = ("auto", "float32", "bfloat16", "float16")


def load_model(
    spec: str | os.PathLike[str],
    *,
    dtype: str = "auto",
    device: str = "auto",
    memory: int | str | None = None,
) -> LanguageModel:
    """Load a Hugging Face model by name, a model in a local folder, or `uniform`.

    `dtype` "auto" is bfloat16 if the weights are stored in 16 bits and the hardware is fast at it,
    else float32. `device` is "auto", "cpu", "cuda" or "cuda:N". `memory` caps the cache of keys
    and values, in bytes or as text such as "2GB".
    """
    if dtype not in DTYPES:
        raise InputError(
            f'unknown dtype "{dtype}": choose from {", ".join(DTYPES)}.'
            + did_you_mean(str(dtype), DTYPES)
        )
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(device)):
        raise InputError(f'unknown device "{device}": choose from auto, cpu, cuda, cuda:N.')
    cap = None if memory is None else _bytes(memory)
    if not isinstance(spec, str | os.PathLike) or not os.fspath(spec).strip():
        raise InputError(f'a model is a Hugging Face name, a folder or "uniform", not {spec!r}.')
    if spec == "uniform":
        return UniformModel()
    if isinstance(spec, str) and spec.startswith("openai:"):
        raise InputError(
            f'cannot load "{spec}": model servers are not supported yet. '
            "Give a Hugging Face name or a local folder."
        )
    if missing := [package for package in ("torch", "transformers") if not find_spec(package)]:
        raise InputError(
            f'the model "{spec}" needs {" and ".join(missing)}: pip install "foreplan[local]"'
        )

    from foreplan.engine.files import model_folder

    # Before torch is imported, which takes seconds: a misspelt name should fail at once.
    folder = model_folder(spec)

    from foreplan.engine.loading import load_local

    return load_local(os.fspath(spec), folder, dtype, str(device), cap)


def _bytes(memory: int | str) -> int:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(I?))?B?", str(memory).upper()):
        number, prefix, binary = match.groups()
        power = "KMGT".index(prefix) + 1 if prefix else 0
        if size := int(float(number) * (1024 if binary else 1000) ** power):
            return size
    raise InputError(f'memory must be a number of bytes or a size such as "2GB", not {memory!r}.')
