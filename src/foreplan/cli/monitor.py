"""How training is going: a live panel in a terminal, and a line now and then in a log."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import monotonic

from rich.columns import Columns
from rich.console import Console, Group
from rich.live import Live
from rich.progress import Progress

from foreplan.cli.terminal import tell

_LOG_EVERY = 15
_SHOWN = {
    "loss": "loss {:.3f}",
    "single_turn_success": "single-turn {:.1%}",
    "multi_turn_success": "multi-turn {:.1%}",
    "reward": "reward {:.2f}",
    "turns": "turns {:.2f}",
    "turn_limit": "turn limit {:.0f}",
    "effective_share": "effective actions {:.0%}",
    "kl": "KL {:.4f}",
    "clip_fraction": "clipped {:.1%}",
    "explained_variance": "explained variance {:.2f}",
}


@contextmanager
def training_display() -> Iterator[Callable[[str, int, int, Mapping[str, float]], None]]:
    console = Console(stderr=True)
    bar, live = Progress(console=console), Live(console=console, transient=True)
    task, stage_before, logged, saved = bar.add_task(""), "", 0.0, False

    def update(stage: str, done: int, total: int, figures: Mapping[str, float]) -> None:
        nonlocal stage_before, logged, saved
        saved |= stage == "PPO"
        parts = [form.format(figures[name]) for name, form in _SHOWN.items() if name in figures]
        if console.is_terminal:
            if stage != stage_before:
                bar.reset(task, total=total, completed=done, description=stage)
                live.start()
            bar.update(task, completed=done)
            live.update(Group(bar, Columns(parts, padding=(0, 3))))
        elif stage != stage_before or monotonic() - logged > _LOG_EVERY:
            logged = monotonic()
            tell(f"{stage} {done:,}/{total:,}: {', '.join(parts)}" if parts else stage)
        stage_before = stage

    try:
        yield update
    except KeyboardInterrupt:
        if saved:
            tell("The same command resumes the run from its last checkpoint.")
        raise
    finally:
        if console.is_terminal:
            live.stop()
