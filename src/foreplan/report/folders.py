"""Telling what a folder holds, and reading its files even while a run is writing them."""

import os
from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import Any, TypeVar

from foreplan.core.errors import InputError
from foreplan.core.files import Source, read_source
from foreplan.core.words import listed, natural_order
from foreplan.strips.jsonfile import read_json

T = TypeVar("T")

_SETTINGS = "settings.json"
_DEEPEST = 3
_VERSION = 1


def folder_page(folder: Path, problem: str | None) -> str:
    from foreplan.report.benchmark import benchmark_page
    from foreplan.report.training import training_page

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
        settings = read_value(folder / _SETTINGS, dict[str, Any])
        if "suite" in settings or settings.get("kind") == "training":
            if settings.get("version") != _VERSION:
                found = f"{folder / _SETTINGS} has format {settings.get('version')}"
                raise InputError(f"{found}; this foreplan reads {_VERSION}.")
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


def read_value(path: Path, shape: type[T]) -> T:
    return read_json(read_source(path), shape)


def read_lines(path: Path) -> Iterator[Source]:
    """The lines of JSON Lines, if the file is there."""
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield Source(str(path), line, number)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from None


def read_rows(path: Path, shape: type[T]) -> Iterator[T]:
    """A last line that is not yet whole is no row."""
    for line in read_lines(path):
        try:
            yield read_json(line, shape)
        except InputError:
            if line.text.endswith("\n"):
                raise
