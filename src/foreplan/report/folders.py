"""Telling what a folder holds, and so which page it gets."""

import os
from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import Any, TypeVar

from foreplan.core.errors import InputError
from foreplan.core.words import listed, natural_order
from foreplan.report.benchmark import benchmark_page
from foreplan.report.training import training_page
from foreplan.system.folders import check_version
from foreplan.system.jsonfile import read_json_file

T = TypeVar("T")

_SETTINGS = "settings.json"
_DEEPEST = 3


def folder_page(folder: Path, problem: str | None) -> str:
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: there is no such folder.")
    runs = _without_aliases(dict(_runs(folder)))
    if folder in runs and runs[folder].get("kind") != "training":
        return benchmark_page(folder, problem)
    if trained := {path: one for path, one in runs.items() if one.get("kind") == "training"}:
        if problem is not None:
            raise InputError(f"{folder} holds training, and problem is for a benchmark.")
        return training_page(folder, trained)
    hint = f" Name one of {listed(list(map(str, runs)), 5)}." if runs else ""
    raise InputError(f'{folder} is not the --out of "foreplan bench" or "foreplan train".{hint}')


def _runs(folder: Path, depth: int = 0) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each run in or below the folder, with its settings. Other programs' folders are passed."""
    rows = (folder / name for name in ("results.jsonl", "metrics.jsonl"))
    # Path's own tests raise in a folder that may not be read, such as lost+found.
    if os.path.isfile(folder / _SETTINGS) and (depth == 0 or any(map(os.path.exists, rows))):
        settings = read_json_file(folder / _SETTINGS, dict[str, Any])
        if "suite" in settings or settings.get("kind") == "training":
            check_version(folder / _SETTINGS, settings)
            yield folder, settings
            return
    if depth < _DEEPEST:
        for name in sorted(glob("*/", root_dir=folder), key=lambda one: natural_order(one[:-1])):
            yield from _runs(folder / name, depth + 1)


def _without_aliases(runs: dict[Path, T]) -> dict[Path, T]:
    """A link such as `latest` is no second run."""
    kept: dict[Path, Path] = {}
    for path in sorted(runs, key=lambda one: sum(map(os.path.islink, [one, *one.parents]))):
        kept.setdefault(path.resolve(), path)
    return {path: one for path, one in runs.items() if kept[path.resolve()] == path}
