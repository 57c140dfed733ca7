"""How a benchmark run is going: a live bar in a terminal, and a line now and then in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from foreplan.bench.jobs import Progress
from foreplan.cli.terminal import tell
from foreplan.core.model import ModelUnavailable

_LOG_EVERY = 15


def described(state: Progress, seconds: float) -> str:
    parts = [f"{state.done:,}/{state.total:,}"]
    if state.done:
        parts.append(f"accuracy {state.correct / state.done:.1%}")
    parts += [f"{state.calls:,} calls", f"{state.tokens:,} tokens"]
    if new := state.done - state.resumed:
        parts.append(f"{timedelta(seconds=round(seconds / new * (state.total - state.done)))} left")
    return ", ".join(parts)


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True)
    bar = Bar(BarColumn(20), TextColumn("{task.description}"), console=console, transient=True)
    task = bar.add_task("")
    started = logged = 0.0

    def update(state: Progress) -> None:
        nonlocal started, logged
        if not started:
            started = logged = monotonic()
            if console.is_terminal:
                bar.start()
        text = described(state, monotonic() - started)
        bar.update(task, description=text, completed=state.done, total=state.total)
        if not console.is_terminal and monotonic() - logged > _LOG_EVERY:
            logged = monotonic()
            tell(text)

    try:
        yield update
    except (KeyboardInterrupt, ModelUnavailable):
        if started:
            tell("The finished rows are saved. The same command resumes the run.")
        raise
    finally:
        if console.is_terminal:
            bar.stop()
