"""Finds a model's files, on disk or on the Hugging Face hub. Needs no torch."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from foreplan.core.errors import InputError, ModelError

_SMALL_FILES = ["*.json", "*.jinja", "merges.txt", "vocab.txt", "*.model"]
_WEIGHTS = ["model.safetensors", "model-*.safetensors", "model.safetensors-*.safetensors"]
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "spiece.model")


def model_folder(spec: str | os.PathLike[str]) -> Path:
    """The folder that holds the model. The network is used only if the model is not cached."""
    folder = Path(spec).expanduser()
    if not os.path.isdir(folder):
        if not isinstance(spec, str) or spec.startswith((".", "~", "/")) or os.path.exists(folder):
            raise InputError(f'cannot load the model "{spec}": it is not a folder.')
        folder = _from_hub(spec)
    if missing := _missing(folder):
        raise InputError(f'cannot load the model "{spec}": it has no {missing}.')
    return folder


def fingerprint(folder: Path) -> str:
    """A digest that changes whenever a file of the model does, without reading the weights."""
    digest = blake2b(digest_size=16)
    for path in sorted({p for pattern in _SMALL_FILES + _WEIGHTS for p in folder.glob(pattern)}):
        # The hub's cache links each file to a blob that is named for its contents.
        target, status = path.resolve(), path.stat()
        version = target.name if target.parent.name == "blobs" else status.st_mtime_ns
        digest.update(repr((path.name, status.st_size, version)).encode())
    return digest.hexdigest()


@contextmanager
def quiet(library: str) -> Iterator[None]:
    """Holds back a library's log: whatever matters in it is raised as an error here."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def first_line(error: BaseException) -> str:
    """The gist of another library's error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def _missing(folder: Path) -> str:
    """What the folder lacks, in words."""
    if not (folder / "config.json").is_file():
        return "config.json"
    if not (folder / "model.safetensors").is_file():
        try:
            index = json.loads((folder / "model.safetensors.index.json").read_bytes())
            shards = sorted(set(index["weight_map"].values()))
        except (OSError, ValueError, LookupError):
            return "safetensors weights (pickled weights can run code, so they are never loaded)"
        for shard in shards:
            if not (str(shard).endswith(".safetensors") and (folder / shard).is_file()):
                return f"safetensors file {shard}"
    return "" if any((folder / name).is_file() for name in _VOCABULARIES) else "tokenizer.json"


def _from_hub(name: str) -> Path:
    try:
        cached = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and not _missing(Path(cached).parent):
            return Path(cached).parent
        with quiet("huggingface_hub"):
            # One request with no retries, so that a wrong name or a dead network fails promptly.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=10)
            # The weights come last: once they are there, the rest is too.
            hub.snapshot_download(name, allow_patterns=_SMALL_FILES, ignore_patterns="*/*")
            return Path(hub.snapshot_download(name, allow_patterns=_WEIGHTS))
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, errors.HFValidationError) or status in (400, 401, 403, 404):
            raise InputError(
                f'unknown model "{name}": it is not a folder, and the Hugging Face hub offers no '
                'transformers model of that name. If it is private or gated, run "hf auth login".'
            ) from None
        offline = isinstance(error, errors.OfflineModeIsEnabled)
        cause = "offline mode is on" if offline else first_line(error)
        raise (InputError if offline else ModelError)(
            f'the model "{name}" is not a folder, is not cached, and cannot be downloaded: {cause}'
        ) from None
