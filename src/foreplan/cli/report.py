"""`foreplan report`, and the `--report` of other commands."""

import os
from argparse import ArgumentTypeError, Namespace
from functools import partial
from typing import Any

from foreplan.cli.terminal import Commands, Parser, add_command, show, tell
from foreplan.core.errors import InputError
from foreplan.report.formats import FORMATS, format_of


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "report",
        "write a page of a benchmark, or of training runs side by side",
        "runs/blocks",
        "runs/blocks --problem blocksworld-7 --out seven.html",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("folder", metavar="DIR", help='the --out of "bench" or "train", or a folder of the latter')
    add("--out", metavar="FILE.html", help="the page (DIR/report.html)")
    add("--problem", metavar="ID", help="of a benchmark's searches, keep only this problem's")


def run(given: Namespace) -> int:
    from foreplan.report.pages import write_report

    path = given.out or os.path.join(given.folder, "report.html")
    write_report(given.folder, path, problem=given.problem)
    show(path)
    return 0


def add_report(parser: Parser, subject: str = "run") -> None:
    exports = " or ".join(f".{kind}" for kind in FORMATS[subject][1:])
    parser.add_argument(
        "--report",
        action="append",
        default=[],
        type=partial(_writable, subject),
        metavar="FILE.html",
        help=f"write a page of the {subject}, or export it as {exports}; repeatable",
    )


def _writable(subject: str, path: str) -> str:
    """Checked first, so that no long run ends in a report that has nowhere to go."""
    try:
        format_of(path, subject)
    except InputError as error:
        raise ArgumentTypeError(str(error).removesuffix(".")) from None
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder):
        raise ArgumentTypeError(f"{path}: there is no folder {folder}")
    if os.path.isdir(path) or not os.access(folder, os.W_OK):
        raise ArgumentTypeError(f"{path}: cannot write a file there")
    return path


def write_reports(subject: Any, given: Namespace) -> None:
    for path in given.report:
        from foreplan.report.pages import write_report

        write_report(subject, path)
        tell(f"Wrote {path}.")
