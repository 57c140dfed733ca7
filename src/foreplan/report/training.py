"""The page of one training run, or of several side by side."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from foreplan.bench.statistics import wilson
from foreplan.report.rows import read_rows
from foreplan.report.shell import page
from foreplan.system.jsonfile import read_json_file

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
# Each environment has charts of its own, and `versions` is only where a run was made or resumed.
_NO_TREATMENT = ("seed", "environment", "versions")


class _Rates(msgspec.Struct):
    single_turn_success: _Share
    multi_turn_success: _Share


class _Summary(_Rates):
    test_levels: Annotated[int, msgspec.Meta(ge=1)]
    episodes: int
    seconds: float
    unseen: bool = True
    untrained: _Rates | None = None
    warm_start: _Rates | None = None
    groups: dict[str, _Rates] = {}
    harder: dict[str, _Rates] = {}


class _Step(msgspec.Struct):
    action: str
    effective: bool
    picture: list[str]


class _Turn(msgspec.Struct):
    observation: str
    reply: str
    malformed: bool
    steps: list[_Step]


class _Sample(msgspec.Struct):
    solved: bool
    legend: dict[str, str] | None
    start: list[str]
    turns: list[_Turn]


def training_page(folder: Path, settings: Mapping[Path, dict[str, Any]]) -> str:
    runs = []
    for (path, own), kind in zip(settings.items(), _kinds(list(settings.values())), strict=True):
        finished = (path / "summary.json").exists()
        runs.append(
            {
                "name": path.relative_to(folder).as_posix() if path != folder else _name(folder),
                "kind": kind,
                "environment": str(own.get("environment", "")),
                "settings": own,
                "summary": read_json_file(path / "summary.json", _Summary) if finished else None,
                "metrics": list(read_rows(path / "metrics.jsonl", dict[str, float | None])),
                "samples": list(read_rows(path / "samples.jsonl", _Sample)),
            }
        )
    names = dict.fromkeys(name for own in settings.values() for name in own)
    data = [{name: msgspec.to_builtins(run[name]) for name in run} for run in runs]
    shown = [name for name in names if name not in ("version", "kind")]
    return page(
        "training",
        ["d3", "plot"],
        data,
        title=_name(folder),
        runs=runs,
        setting_names=shown,
        wilson=wilson,
    )


def _name(folder: Path) -> str:
    return folder.resolve().name


def _kinds(settings: list[dict[str, Any]]) -> list[str]:
    """For each run, the fewest settings that only its other seeds share in its environment."""

    def told(own: dict[str, Any], names: list[str]) -> str:
        parts = [f"{name}={own.get(name)}" for name in names]
        return ", ".join([str(own.get("algo")), *parts])

    def count(names: list[str]) -> int:
        return len({told(own, ["environment", *names]) for own in settings})

    names: list[str] = []
    for name in dict.fromkeys(name for own in settings for name in own):
        if name not in _NO_TREATMENT and count([*names, name]) > count(names):
            names.append(name)
    return [told(own, names) for own in settings]
