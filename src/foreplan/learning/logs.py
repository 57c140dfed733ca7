"""Log files into a learner. The format is told by the first character."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count
from typing import TextIO

from foreplan.core.errors import InputError
from foreplan.core.notices import notify
from foreplan.core.words import listed
from foreplan.domain.rules import Domain, beyond_facts
from foreplan.learning.jsonlines import LineReader
from foreplan.learning.learner import Learner
from foreplan.learning.trajectories import read_trajectories
from foreplan.strips.pddl import read_domain
from foreplan.system.files import MAX_CHARACTERS, FilePath, Source, open_text, read_source

MAX_LINE = 4_000_000


def learn(
    logs: FilePath | Iterable[FilePath], signature: Domain | FilePath | None = None
) -> Learner:
    """A learner that has read these logs, oldest first. It can go on observing."""
    if isinstance(signature, str | os.PathLike):
        signature = read_domain(read_source(signature))
    if signature and (feature := beyond_facts(signature)):
        raise InputError(
            f'rules with {feature} cannot be learned, and "{signature.name}" has them.'
        )
    if signature and (rich := [n for n, one in signature.actions.items() if not one.is_strips]):
        notify(f"Learned rules are STRIPS, which may not fit {listed(rich, 5)}: they use ADL.")
    learner = Learner(signature)
    for path in [logs] if isinstance(logs, str | os.PathLike) else logs:
        read_log(path, learner)
    return learner


def read_log(path: FilePath, learner: Learner) -> None:
    name = os.fspath(path)
    with open_text(path) as file:
        lines = _lines(name, file)
        if (first := next(lines, None)) is None:
            return
        number, line = first
        if line.lstrip().startswith(("(", ";")):
            text = "\n" * (number - 1) + line + file.read(MAX_CHARACTERS)
            if len(text) > MAX_CHARACTERS:
                raise InputError(
                    f"{name}: the trace is past the limit of {MAX_CHARACTERS:,} characters. "
                    "Split it, or use JSON Lines."
                )
            read_trajectories(Source(name, text), learner)
        else:
            _read_json_lines(name, chain([first], lines), learner)


def _lines(name: str, file: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in zip(count(1), iter(partial(file.readline, MAX_LINE + 1), "")):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{name}:{number}: the line is past the limit of {MAX_LINE:,} characters."
            )
        if not line.isspace():
            yield number, line


def _read_json_lines(name: str, lines: Iterable[tuple[int, str]], learner: Learner) -> None:
    reader = LineReader(learner.vocabulary)
    for number, line in lines:
        try:
            learner.observe(*reader.read(line))
        except InputError as error:
            raise InputError(f"{name}:{number}: {error}") from None
