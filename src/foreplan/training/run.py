"""`train`: checks what is asked before anything slow is loaded, then hands it to the trainer."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from foreplan.core.errors import InputError
from foreplan.lm.load import is_served
from foreplan.system import folders
from foreplan.system.atomic import write_json
from foreplan.system.collector import collector_paused
from foreplan.system.extras import require_extra
from foreplan.system.files import FilePath
from foreplan.system.jsonfile import read_json_file
from foreplan.tasks.play.dialects import Words, dialect_of
from foreplan.training.environment import environment_of
from foreplan.training.settings import Start, settings_for

_NEEDS = ("torch", "transformers", "accelerate", "peft", "tensorboard")
# The cures for what can stop a run midway.
_ADJUSTABLE = ("learning_rate", "precision", "context", "pass_tokens", "playing")


def train(
    environment: Any,
    out: FilePath,
    *,
    model: FilePath | None = None,
    preset: str | None = None,
    progress: Callable[[str, int, int, Mapping[str, float]], None] = lambda *_: None,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model to play, and return what `summary.json` holds. The same call resumes a run.

    Args:
        environment: A game's name, a function from a `random.Random` to a level, a problem, a
            list of problems, or a path to some.
        out: The run's folder, which becomes a Hugging Face model.
        model: A Hugging Face name or a folder. Without one, a tiny model starts from scratch.
        preset: `tiny`, `lora` or `paper`.
        progress: Is told the stage, the steps done, the steps in all, and the latest figures.
        settings: The flags of `foreplan train`, such as `algo="entire-plan"` or `iterations=200`.

    Raises:
        InputError: The environment, model, settings or folder cannot be used.
        ModelError: The loss is not finite. The last good checkpoint is kept.
    """
    source, folder = environment_of(environment), Path(out)
    require_extra("train", "training", *_NEEDS)
    if model is not None and not isinstance(model, str | os.PathLike):
        raise InputError("train takes a model's name or folder, not a loaded model.")
    name = None if model is None else os.fspath(model)
    start = "new" if name is None else _kind_of(name)
    chosen = settings_for(source.game, start, preset, settings)
    record: dict[str, Any] = {"kind": "training", "environment": source.name}
    record |= {"data": source.digest(), "model": name} | asdict(chosen)
    # Under a launcher, the first process alone looks at the folder.
    if is_first := os.environ.get("RANK", "0") == "0":
        _check(folder, record)

    with collector_paused():
        from foreplan.training.trainer import Trainer

    with ExitStack() as stack:
        trainer = Trainer(source, name, chosen, progress, tiny=start != "pretrained")
        if is_first:
            stack.enter_context(folders.held(folder))
            before = _check(folder, record)
            if before:
                write_json(folder / "settings.json", before | record)
            folders.record_settings(folder, record)
        return trainer.run(folder)


def _kind_of(name: str) -> Start:
    if name == "uniform" or is_served(name):
        raise InputError(f'"{name}" has no weights here to train: give a name or a folder.')
    from foreplan.engine.files import model_folder

    config = read_json_file(model_folder(name) / "config.json", dict[str, Any])
    dialect = dialect_of({"plays": config.get("foreplan")})
    return "tiny" if isinstance(dialect, Words) else "pretrained"


def _check(folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
    """What the folder has recorded, if this run may go on there."""
    fixed = {"kind": record["kind"]}
    if (folder / "checkpoint.safetensors").exists():
        free = () if (folder / "summary.json").exists() else _ADJUSTABLE
        fixed = {name: value for name, value in record.items() if name not in free}
    before = folders.check_settings(folder, fixed)
    names = ("*config.json", "tokenizer*", "*.safetensors", "*.jsonl", "chat_template.jinja")
    if not before and any(any(folder.glob(name)) for name in names):
        raise InputError(f"{folder} holds a model that this would replace. Choose another --out.")
    return before
