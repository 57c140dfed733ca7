"""From a model's name to the model."""

import math
import os
import re
from importlib.util import find_spec
from typing import Any

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.model import LanguageModel
from foreplan.lm.uniform import UniformModel
from foreplan.system.collector import collector_paused
from foreplan.system.extras import require_extra

DTYPES = ("auto", "float32", "bfloat16", "float16")
SCORINGS = ("auto", "exact", "top_logprobs", "votes")


def load_model(
    spec: str | os.PathLike[str],
    *,
    dtype: str = "auto",
    device: str = "auto",
    memory: int | str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    concurrency: int | None = None,
    scoring: str | None = None,
    request_timeout: float | None = None,
    retries: int | None = None,
) -> LanguageModel:
    """Load a Hugging Face model by name, a model in a local folder, `openai:NAME` or `uniform`.

    `dtype` "auto" is bfloat16 if the weights are stored in 16 bits and the hardware is fast at it,
    else float32. `device` is "auto", "cpu", "cuda" or "cuda:N". `memory` caps the cache of keys
    and values, in bytes or as text such as "2GB". The other options are for `openai:NAME`, a model
    on a server, and docs/servers.md describes them.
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
        raise InputError(
            f'a model is a Hugging Face name, a folder, "openai:NAME" or "uniform", not {spec!r}.'
        )
    served: dict[str, Any] = {
        "base_url": base_url, "api_key": api_key, "concurrency": concurrency, "scoring": scoring,
        "request_timeout": request_timeout, "retries": retries,
    }  # fmt: skip
    served = {name: value for name, value in served.items() if value is not None}
    if is_served(spec):
        if (dtype, device, memory) != ("auto", "auto", None):
            raise InputError(
                "dtype, device and memory are for a local model. A server has its own."
            )
        return _on_server(str(spec).partition(":")[2].strip(), **served)
    if served:
        raise InputError(f'{min(served)} is for a model on a server. Did you mean "openai:{spec}"?')
    if spec == "uniform":
        return UniformModel()
    require_extra("local", f'the model "{spec}"', "torch", "transformers")

    from foreplan.engine.files import model_folder

    # Before torch is imported, which takes seconds: a misspelt name should fail at once.
    folder = model_folder(spec)

    with collector_paused():
        from foreplan.engine.loading import load_local

    return load_local(os.fspath(spec), folder, dtype, str(device), cap)


def is_served(spec: object) -> bool:
    return isinstance(spec, str) and spec.startswith("openai:")


def _on_server(
    name: str,
    base_url: str | None = None,
    api_key: str | None = None,
    concurrency: int = 32,
    scoring: str = "auto",
    request_timeout: float = 300.0,
    retries: int = 7,
) -> LanguageModel:
    if not name:
        raise InputError('name the server\'s model, as in "openai:NAME".')
    # With a default address, a forgotten flag would send prompts to a stranger.
    if not (address := base_url or os.environ.get("OPENAI_BASE_URL")):
        raise InputError(
            f'"openai:{name}" needs its server: give --base-url (base_url= in Python), or set '
            "OPENAI_BASE_URL. OpenAI's own is https://api.openai.com/v1."
        )
    if scoring not in SCORINGS:
        raise InputError(f'unknown scoring "{scoring}": choose from {", ".join(SCORINGS)}.')
    for option, value, least in (("concurrency", concurrency, 1), ("retries", retries, 0)):
        if not isinstance(value, int) or not least <= value <= 1000:
            raise InputError(f"{option} must be a whole number, {least} to 1,000, not {value!r}.")
    if not isinstance(request_timeout, int | float) or not 0 < request_timeout < math.inf:
        raise InputError(f"request_timeout must be more than 0 seconds, not {request_timeout!r}.")
    if not find_spec("openai"):
        raise InputError('a model on a server needs the client: pip install "openai>=2"')

    from foreplan.lm.server.connection import Connection
    from foreplan.lm.server.model import ServerModel

    connection = Connection(address, api_key, concurrency, request_timeout, retries)
    return ServerModel(name, connection, scoring)


def _bytes(memory: int | str) -> int:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(I?))?B?", str(memory).upper()):
        number, prefix, binary = match.groups()
        power = "KMGT".index(prefix) + 1 if prefix else 0
        if size := int(float(number) * (1024 if binary else 1000) ** power):
            return size
    raise InputError(f'memory must be a number of bytes or a size such as "2GB", not {memory!r}.')
