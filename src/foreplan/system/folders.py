"""The folder of a benchmark or a training run: its lock, and the settings that it is kept for."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foreplan.core.errors import InputError
from foreplan.system.atomic import write_json
from foreplan.system.jsonfile import read_json_file

VERSION = 1
"""Of the whole folder: settings, rows and summary."""


_PACKAGES = ("foreplan", "torch", "transformers", "numba", "openai")


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """One run to a folder. The system lets the lock go if the process dies."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: another run is using this folder.") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def check_version(path: Path, recorded: Mapping[str, Any]) -> None:
    if (found := recorded.get("version")) != VERSION:
        raise InputError(f"{path} has format {found}; this foreplan reads {VERSION}.")


def check_settings(folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What the folder has recorded, if it agrees with these settings; nothing if it is new."""
    path = folder / "settings.json"
    if not path.exists():
        for name in (
            "results.jsonl",
            "controls.jsonl",
            "searches.jsonl",
            "summary.json",
            "summary.csv",
            "summary.md",
        ):
            if (folder / name).exists():
                raise InputError(
                    f"{folder} has a {name} that is not a run's. Choose another --out."
                )
        return {}
    recorded = read_json_file(path, dict[str, Any])
    check_version(path, recorded)
    for name, value in json.loads(json.dumps(settings)).items():
        if recorded.get(name) != value:
            raise InputError(
                f"{folder} holds a run with different settings: {name} was "
                f"{json.dumps(recorded.get(name))}, and is now {json.dumps(value)}. "
                "Choose another --out."
            )
    return recorded


def record_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    """Also notes each set of versions under which rows were made."""
    versions = {"python": platform.python_version(), "platform": platform.platform()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    known = check_settings(folder, settings).get("versions", [])
    record = {
        "version": VERSION,
        **settings,
        "versions": known + [versions] * (versions not in known),
    }
    write_json(folder / "settings.json", record)
