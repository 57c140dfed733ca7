"""A run's folder: its checkpoint, its logs, and in the end the model."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from foreplan.core.errors import InputError, StorageError
from foreplan.engine.loading import silence
from foreplan.system.atomic import replacing, write_json_lines
from foreplan.training.policy import Policy

VERSION = 1
CHECKPOINT = "checkpoint.safetensors"


@dataclass
class State:
    """Where a run stands. Every random number comes from `seed` and `iteration`."""

    seed: int
    turn_limit: int
    iteration: int = 0
    seconds: float = 0.0
    ppo_seconds: float = 0.0
    baselines: dict[str, Any] = field(default_factory=dict)
    curve: list[dict[str, Any]] = field(default_factory=list)


def save_checkpoint(folder: Path, state: State, tensors: Mapping[str, Tensor]) -> None:
    metadata = {"version": str(VERSION), "state": json.dumps(asdict(state))}
    try:
        with replacing(folder / CHECKPOINT) as draft:
            save_file({n: t.detach().contiguous() for n, t in tensors.items()}, draft, metadata)
    except (OSError, SafetensorError) as error:
        raise StorageError(f"{folder / CHECKPOINT}: cannot write it: {error}") from None
    write_json_lines(folder / "metrics.jsonl", state.curve)


def load_checkpoint(folder: Path) -> tuple[State | None, dict[str, Tensor]]:
    for draft in folder.glob(".foreplan-*.tmp"):
        draft.unlink()  # A run was killed as it saved.
    if not (path := folder / CHECKPOINT).exists():
        return None, {}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            if metadata["version"] != str(VERSION):
                raise InputError(f"{path} has format {metadata['version']}: upgrade foreplan.")
            names = file.keys()
            return State(**json.loads(metadata["state"])), {n: file.get_tensor(n) for n in names}
    except (OSError, SafetensorError, LookupError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path} is damaged. Remove it to train from the start.") from None


def save_model(folder: Path, policy: Policy, traits: dict[str, Any]) -> None:
    """Each file appears whole, and config.json last."""
    draft = folder / ".model"
    try:
        with silence():
            policy.save(str(draft), traits)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == "config.json"):
            shutil.copymode(draft / "config.json", path)  # safetensors makes its files private.
            os.replace(path, folder / path.name)
    except (OSError, SafetensorError) as error:
        raise StorageError(f"{folder}: cannot save the model: {error}") from None
    finally:
        with suppress(OSError):
            shutil.rmtree(draft)
