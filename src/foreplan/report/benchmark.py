"""The page of a benchmark's folder."""

import shlex
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from foreplan.bench.rows import Key
from foreplan.bench.statistics import Tally, summarise
from foreplan.bench.tables import tables
from foreplan.bench.variants import Variant
from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import natural_order
from foreplan.methods.registry import FOR_PLANS, FOR_QUESTIONS
from foreplan.report.rows import read_rows
from foreplan.report.shell import page
from foreplan.report.verdicts import verdict
from foreplan.system.jsonfile import read_json_file

MOST_SEARCH_BYTES = 20_000_000


class _Settings(msgspec.Struct):
    suite: str
    problems: int
    methods: dict[str, dict[str, Any]]
    model: str | None
    seeds: list[int]


class _Step(msgspec.Struct):
    action: str
    outcome: str


class _Search(msgspec.Struct):
    id: str
    method: str
    seed: int
    search: str


# A row as far as the page reads it, so that a wrong value is reported with its line.
_Row: Any = msgspec.defstruct(
    "Row",
    [
        *[
            (name, kind, Tally._field_defaults.get(name, msgspec.NODEFAULT))
            for name, kind in Tally.__annotations__.items()
        ],
        *[(name, str, "") for name in ("reason", "error", "expected")],
        ("answer", str | None, None),
        ("verified", bool, False),
        ("votes", dict[str, float] | None, None),
        ("plan", list[str], []),
        ("steps", list[_Step], []),
    ],
    kw_only=True,
)


class _Problem(NamedTuple):
    id: str
    group: str
    disputed: bool
    rows: list[Any]


def benchmark_page(folder: Path, only: str | None) -> str:
    """The figures come from the rows, so a run that is still going has its page too."""
    settings = read_json_file(folder / "settings.json", _Settings)
    asked_for = list(read_rows(folder / "results.jsonl", _Row))
    if not asked_for:
        raise InputError(f"{folder} has no results yet.")
    rows = [*asked_for, *read_rows(folder / "controls.jsonl", _Row)]
    present = dict.fromkeys(row.method for row in rows)
    labels = [*(label for label in settings.methods if label in present)]
    labels += sorted(present.keys() - labels, key=natural_order)
    variants = list(map(_variant, labels))
    summary = summarise([Tally.of(msgspec.structs.asdict(row)) for row in rows], variants)
    problems = _problems(rows)
    if only is not None and only not in problems:
        hint = did_you_mean(only, problems) or f' The first is "{next(iter(problems))}".'
        raise InputError(f'{folder} has no problem "{only}".{hint}')
    searches, recorded = _searches(folder, problems, only)

    def attempt(row: Any) -> dict[str, Any]:
        key = row.id, row.method, row.seed
        shown = {"method": labels.index(row.method), "seed": row.seed, "correct": row.correct}
        shown |= {"expected": row.expected, "search": searches.get(key, key in recorded)}
        return shown | verdict(msgspec.to_builtins(row))

    data = {
        "only": only,
        "methods": [
            figures | {"family": variant.family}
            for variant, figures in zip(variants, summary["methods"], strict=True)
        ],
        "problems": [
            {"id": name, "group": group, "disputed": disputed, "attempts": [*map(attempt, some)]}
            | {"command": shlex.join(["foreplan", "report", str(folder), f"--problem={name}"])}
            for name, group, disputed, some in problems.values()
        ],
    }
    wanted = settings.problems * len(settings.methods) * len(settings.seeds)
    return page(
        "benchmark",
        ["d3", "plot"],
        data,
        title=settings.suite,
        settings=settings,
        progress=(len(asked_for), wanted),
        tables=list(tables(summary)),
    )


def _variant(label: str) -> Variant:
    """As far as the label tells: which variants differ only in their budget."""
    own, space, control = label.partition(" ")
    name, *settings = own.split(":")
    method = (FOR_QUESTIONS | FOR_PLANS).get(name)
    prefix = f"{method.budget if method else ''}="
    budgets = [one for one in settings if one.startswith(prefix) and one[len(prefix) :].isdecimal()]
    family = ":".join(one for one in (name, *settings) if one not in budgets) + space + control
    budget = int(budgets[0].removeprefix(prefix)) if budgets else None
    return Variant(label, name, {}, family=family, budget=budget)


def _problems(rows: list[Any]) -> dict[str, _Problem]:
    by_id = defaultdict(list)
    for row in rows:
        by_id[row.id].append(row)
    problems = {}
    for name, some in by_id.items():
        by_seed = {(row.seed, row.correct) for row in some}
        disputed = any((seed, not correct) in by_seed for seed, correct in by_seed)
        problems[name] = _Problem(name, some[0].group, disputed, some)
    return problems


def _searches(
    folder: Path, problems: dict[str, _Problem], only: str | None
) -> tuple[dict[Key, str], set[Key]]:
    """Those that fit in the page, of disputed problems first; and the keys of all."""
    path = folder / "searches.jsonl"
    sizes = {(one.id, one.method, one.seed): len(one.search) for one in read_rows(path, _Search)}
    room, fitting = MOST_SEARCH_BYTES, set()
    for problem in sorted(problems.values(), key=lambda one: not one.disputed):
        keys = [(row.id, row.method, row.seed) for row in problem.rows]
        size = sum(sizes.get(key, 0) for key in keys)
        if problem.id == only or (only is None and size <= room):
            room -= size
            fitting.update(keys)
    again = (((one.id, one.method, one.seed), one.search) for one in read_rows(path, _Search))
    return {key: search for key, search in again if key in fitting}, set(sizes)
