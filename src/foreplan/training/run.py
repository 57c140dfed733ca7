"""`train`: checks what is asked before anything slow is loaded, then hands it to the trainer."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from foreplan.bench import store
from foreplan.core.errors import InputError
from foreplan.core.files import FilePath
from foreplan.core.words import listed
from foreplan.training.environment import environment_of
from foreplan.training.settings import settings_for

_NEEDS = ("torch", "transformers", "accelerate", "peft", "tensorboard")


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
    chosen = settings_for(source.name, model is not None, preset, settings)
    if model is not None and not isinstance(model, str | os.PathLike):
        raise InputError("train takes a model's name or folder, not a loaded model.")
    name = None if model is None else os.fspath(model)
    if name is not None and (name == "uniform" or name.startswith("openai:")):
        raise InputError(f'"{name}" has no weights here to train: give a name or a folder.')
    if missing := [package for package in _NEEDS if not find_spec(package)]:
        raise InputError(f'training needs {listed(missing)}: pip install "foreplan[train]"')
    record = {"kind": "training", "environment": source.name, "data": source.data, "model": name}
    record |= asdict(chosen)
    # Under a launcher, the first process alone looks at the folder.
    is_first = os.environ.get("RANK", "0") == "0"
    if is_first and not store.check_settings(folder, record) and _holds_a_model(folder):
        raise InputError(f"{folder} holds a model that this would replace. Choose another --out.")
    source.levels(1, "rehearsal", test=True)
    if name is not None:
        from foreplan.engine.files import model_folder

        model_folder(name)

    from foreplan.training.trainer import Trainer

    with ExitStack() as stack:
        trainer = Trainer(source, name, chosen, progress)
        if is_first:
            stack.enter_context(store.held(folder))
            store.record_settings(folder, record)
        return trainer.run(folder)


def _holds_a_model(folder: Path) -> bool:
    names = ("*config.json", "tokenizer*", "*.safetensors", "*.jsonl", "chat_template.jinja")
    return any(any(folder.glob(name)) for name in names)
