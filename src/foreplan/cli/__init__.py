"""The `foreplan` command. Results go to standard output, and messages to standard error."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from foreplan import __version__
from foreplan.cli import ask, bench, demo, doctor, learn, mcp, report, run, solve, train, validate
from foreplan.cli.terminal import Parser, tell
from foreplan.core import notices
from foreplan.core.errors import ForeplanError

_COMMANDS = (solve, validate, ask, learn, run, bench, train, report, mcp, doctor, demo)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog="foreplan",
        description="Plan with world models: rules first, a language model last.",
        epilog="exit codes: 0 solved, 1 no plan, 2 bad input or usage, 3 a model failed",
    )
    parser.add_argument("--version", action="version", version=f"foreplan {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.declare(commands)
    given = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    notices.listeners[:] = [tell]
    gc.freeze()  # What is loaded by now lives to the end: collections need not walk it.
    try:
        code: int = given.run(given)
        sys.stdout.flush()
    except ForeplanError as error:
        tell(f"error: {error}")
        return error.exit_code
    except KeyboardInterrupt as interruption:
        tell(" ".join(["Interrupted.", *getattr(interruption, "__notes__", ())]))
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    if given.run not in (run.run, train.run):  # A user's own objects must still be finalised.
        gc.freeze()  # Or Python would walk all of torch on its way out.
    return code
