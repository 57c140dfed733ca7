"""From file names to a problem."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from typing import ParamSpec

from foreplan.core.errors import InputError
from foreplan.domain.rules import RuleProblem
from foreplan.strips.pddl import read_domain, read_problem
from foreplan.system.collector import collector_paused
from foreplan.system.files import FilePath, Source, read_source, unfenced

P = ParamSpec("P")

# Keyed by the text, so an edited file is read again.
_domain = lru_cache(maxsize=4)(read_domain)


def _reader(read: Callable[P, RuleProblem]) -> Callable[P, RuleProblem]:
    @wraps(read)
    def guarded(*arguments: P.args, **named: P.kwargs) -> RuleProblem:
        with collector_paused(), suppress(MemoryError):
            return read(*arguments, **named)
        # Only out here is all that the reader had built set free.
        raise InputError("the problem is too large to read into the memory that is left.")

    return guarded


@_reader
def load_problem(first: FilePath, second: FilePath | None = None, /) -> RuleProblem:
    """Read a PDDL domain and problem, or one JSON tool task."""
    source = read_source(first)
    if second is not None:
        return read_problem(read_source(second), _domain(source))
    if source.text.lstrip().startswith(("(", ";")):
        raise source.error(0, "PDDL needs two files: give the domain, then the problem.")
    return parse_problem(source.text, name=source.name)


@_reader
def parse_problem(first: str, second: str | None = None, /, *, name: str = "task") -> RuleProblem:
    """Like `load_problem`, from the texts themselves."""
    if second is not None:
        domain = _domain(Source("domain", unfenced(first)))
        return read_problem(Source("problem", unfenced(second)), domain)
    # Only this reader needs msgspec, which would add a tenth to a small PDDL run.
    from foreplan.strips.tooltask import read_tool_task

    return read_tool_task(Source(name, unfenced(first)))
