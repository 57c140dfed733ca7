"""What all commands share: their parser, and output that keeps text as text."""

import argparse
import json
import os
import sys
from collections.abc import Iterable
from typing import Any, NoReturn, TypeAlias

from foreplan.core.result import Effort, cost_in_words
from foreplan.core.words import printable

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"

Line = tuple[str, str]
"""A style, or nothing, and a text."""
_STYLES = {"good": "1;32", "bad": "1;31", "bold": "1", "dim": "2"}


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        tell(f'error: {message}. See "{self.prog} --help".')
        raise SystemExit(2)


def add_command(commands: Commands, name: str, summary: str, *examples: str) -> Parser:
    shown = "".join(f"\n  foreplan {name} {example}".rstrip() for example in examples)
    description = f"{summary[0].upper()}{summary[1:]}."
    return commands.add_parser(
        name, help=summary, description=description, epilog=f"examples:{shown}"
    )


def effort(result: Effort) -> str:
    return ", ".join(cost_in_words(vars(result)))


def show(text: str = "") -> None:
    print(f"{printable(text)}\n", end="", flush=True)


def show_styled(lines: Iterable[Line]) -> None:
    """In colour only on a terminal, and not under NO_COLOR. The words never depend on it."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    coloured = sys.stdout.isatty() and not plain
    texts = [
        f"\x1b[{_STYLES[style]}m{printable(text)}\x1b[0m" if style and coloured else printable(text)
        for style, text in lines
    ]
    print("\n".join([*texts, ""]), end="", flush=True)


def show_json(value: object) -> None:
    show(json.dumps(value))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
