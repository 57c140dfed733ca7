"""What all commands share: their parser, and output that keeps text as text."""

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any, NoReturn

from foreplan.core.result import Effort
from foreplan.core.words import counted, printable

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction["Parser"]


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        tell(f'error: {message}. See "{self.prog} --help".')
        raise SystemExit(2)


def add_command(commands: "Commands", name: str, summary: str, *examples: str) -> Parser:
    shown = "".join(f"\n  foreplan {name} {example}".rstrip() for example in examples)
    description = f"{summary[0].upper()}{summary[1:]}."
    return commands.add_parser(
        name, help=summary, description=description, epilog=f"examples:{shown}"
    )


def effort(result: Effort) -> str:
    unusable = f"{result.unusable_replies:,} unusable, " if result.unusable_replies else ""
    return f"{counted(result.llm_calls, 'model call')}, {unusable}{result.seconds:.3f} s"


def show(text: str = "") -> None:
    print(f"{printable(text)}\n", end="", flush=True)


def show_json(value: object) -> None:
    show(json.dumps(value))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
