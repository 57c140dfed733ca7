"""A run's summary as Markdown, CSV and JSON."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from foreplan.core.words import printable
from foreplan.system.atomic import write_json, write_text

Figures = Mapping[str, Any]
Columns = Mapping[str, Callable[[Figures], str]]


def _shown(name: str, form: str, *, unless_zero: bool = False) -> Callable[[Figures], str]:
    def cell(row: Figures) -> str:
        value = row.get(name)
        return "" if value is None or (unless_zero and not value) else format(value, form)

    return cell


def _scoring(row: Figures) -> str:
    return "" if row.get("scoring") == "exact" else _shown("scoring", "")(row)


def _accuracy(row: Figures) -> str:
    return f"{row['accuracy']:.1%} ({row['low']:.0%}-{row['high']:.0%})"


_COSTS: Columns = {
    "Calls": _shown("llm_calls", ",.1f"),
    "Prompt tokens": _shown("prompt_tokens", ",.0f", unless_zero=True),
    "Generated": _shown("generated_tokens", ",.0f", unless_zero=True),
    "Expanded": _shown("expanded", ",.0f", unless_zero=True),
    "Seconds": _shown("seconds", ",.2f"),
}
_RESULTS: Columns = {
    "Problems": _shown("problems", ","),
    "Accuracy (95%)": _accuracy,
    "Seed SD": _shown("seed_deviation", ".1%"),
    "Proof": _shown("proof_accuracy", ".1%"),
    "Optimal": _shown("optimal", ".0%"),
    "Unreadable": _shown("unreadable", ",", unless_zero=True),
    "Unusable replies": _shown("unusable_replies", ",", unless_zero=True),
    "Scoring": _scoring,
    "Out of budget": _shown("out_of_budget", ",", unless_zero=True),
    "Errors": _shown("errors", ",", unless_zero=True),
}
_METHOD: Columns = {"Method": _shown("method", "")}
_TABLES: Mapping[str, tuple[str, Columns]] = {
    "methods": ("Results (costs are means for a problem)", {**_METHOD, **_RESULTS, **_COSTS}),
    "groups": (
        "By group",
        {**_METHOD, "Group": _shown("group", ""), **_RESULTS}
        | {name: _COSTS[name] for name in ("Calls", "Expanded")},
    ),
    "budgets": (
        "Accuracy against budget",
        {**_METHOD, "Budget": _shown("budget", ","), "Accuracy (95%)": _accuracy, **_COSTS},
    ),
    "pairs": (
        "Paired tests (McNemar, exact)",
        {
            "A": _shown("a", ""),
            "B": _shown("b", ""),
            "A better": _shown("a_better", ","),
            "B better": _shown("b_better", ","),
            "p": _shown("p", ".3g"),
        },
    ),
}


class Table(NamedTuple):
    title: str
    rows: Sequence[Figures]
    columns: dict[str, list[str]]
    """Each heading with its cells. A column that would be empty is left out."""


def tables(summary: Figures) -> Iterator[Table]:
    """Those that say something."""
    for name, (title, columns) in _TABLES.items():
        rows = summary[name]
        if len(rows) > {"groups": len(summary["methods"]), "budgets": 1}.get(name, 0):
            filled = {heading: list(map(cell, rows)) for heading, cell in columns.items()}
            yield Table(title, rows, {name: cells for name, cells in filled.items() if any(cells)})


def as_markdown(summary: Figures) -> str:
    """Aligned, so that it also reads well in a terminal."""
    settings = summary["settings"]
    model = f", {settings['model']}" if settings["model"] else ""
    parts = [f"# {_as_text(settings['suite'] + model)}"]
    if not summary["complete"]:
        reason = summary["stopped_because"].rstrip(".")
        advice = "Raise that limit to go on" if "limit" in reason else "The same command resumes it"
        parts.append(f"Not complete: {_as_text(reason)}. {advice}.")
    for table in tables(summary):
        parts += [f"## {table.title}", _aligned(table)]
    return "\n\n".join(parts)


def _aligned(table: Table) -> str:
    filled = [[heading, *map(_as_text, cells)] for heading, cells in table.columns.items()]
    padded = [
        [cell.ljust(width) for cell in (heading, "-" * width, *cells)]
        for heading, *cells in filled
        if (width := max(3, len(heading), *map(len, cells)))
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def _as_text(text: str) -> str:
    return re.sub(r"([\\|<>\[\]`*])", r"\\\1", printable(text).replace("\n", " "))


def as_csv(summary: Figures) -> str:
    """A line for each method, with an empty group, and then for each of its groups."""
    rows = [{"method": row["method"], "group": ""} | row for row in summary["methods"]]
    rows += summary["groups"]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows(
        [*[row.keys() for row in rows[:1]], *[map(_as_cell, row.values()) for row in rows]]
    )
    return text.getvalue()


def _as_cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula. Some also split at semicolons."""
    if not isinstance(value, str):
        return value
    return printable(re.sub(r'(^|;)(?=[\s"]*[-=+@])', r"\1'", value))


def write_tables(folder: Path, summary: Figures) -> None:
    write_json(folder / "summary.json", summary)
    write_text(folder / "summary.csv", as_csv(summary))
    write_text(folder / "summary.md", as_markdown(summary) + "\n")
