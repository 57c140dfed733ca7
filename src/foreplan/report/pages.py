"""`write_report`: whatever foreplan made, as a page or as a file for other programs."""

import os
from pathlib import Path

from foreplan.agent.outcome import Outcome
from foreplan.core.answer import Answer
from foreplan.core.errors import InputError
from foreplan.core.recording import Recording, strict_json
from foreplan.core.result import Result
from foreplan.report.dot import as_dot
from foreplan.report.formats import MARK, format_of
from foreplan.report.shell import fragment, page
from foreplan.report.timeline import run_page, run_verdict
from foreplan.report.verdicts import verdict
from foreplan.system.atomic import write_text
from foreplan.system.files import FilePath


def write_report(
    subject: Result | Answer | Outcome | FilePath, path: FilePath, *, problem: str | None = None
) -> None:
    """Write one file that needs nothing else.

    Args:
        subject: A result or an answer made with `record=True`; an agent's outcome; or the folder
            of a benchmark, a training run, or several training runs.
        path: Ends in `.html`. A search also exports as `.json` and `.dot`, and a run as `.json`.
        problem: Of a benchmark's searches, keep only those of the problem with this id.

    Raises:
        InputError: There is nothing to show, or the file cannot be written.
    """
    if isinstance(subject, str | os.PathLike):
        from foreplan.report.folders import folder_page

        format_of(path, "folder")
        text = folder_page(Path(subject), problem)
    elif problem is not None:
        raise InputError("problem is for the folder of a benchmark.")
    elif isinstance(subject, Outcome):
        as_page = format_of(path, "run") == "html"
        text = run_page(subject) if as_page else _export("run", subject.for_report().to_dict())
    elif not isinstance(subject, Result | Answer):
        wanted = "a result, an answer, an outcome or a folder"
        raise InputError(f"a report is of {wanted}, not of {type(subject).__name__}.")
    elif subject.search is None:
        raise InputError(
            "no search was recorded. Pass record=True to solve or ask, and time for it to begin."
        )
    elif (kind := format_of(path, "search")) == "html":
        text = _search_page(subject, subject.search)
    elif kind == "json":
        text = _export("search", {"result": subject.to_dict(), **subject.search})
    else:
        text = as_dot(subject.search)
    write_text(path, text, private=isinstance(subject, Outcome))


def for_notebook(subject: Result | Answer | Outcome) -> str:
    """The short form, which needs no script, and below it the page in a frame of its own."""
    if isinstance(subject, Outcome):
        return fragment("card", verdict=run_verdict(subject), inner=run_page(subject, framed=True))
    inner = subject.search and _search_page(subject, subject.search, framed=True)
    return fragment("card", verdict=verdict(subject.to_dict()), inner=inner)


def _search_page(result: Result | Answer, search: Recording, framed: bool = False) -> str:
    title, shown = search.get("title", ""), verdict(result.to_dict())
    return page("search", ["d3"], search, title=title, verdict=shown, framed=framed)


def _export(kind: str, values: dict[str, object]) -> str:
    return strict_json({MARK: kind, "version": 1, **values}) + "\n"
