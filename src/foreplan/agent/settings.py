"""How patient an agent is, and how far one run may go."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from foreplan.agent.outcome import Request
from foreplan.core.errors import InputError, unknown
from foreplan.domain.syntax import Fact
from foreplan.system.settings import check_number

MAX_STEPS = 100


@dataclass(frozen=True)
class Settings:
    """`Agent` describes each."""

    timeout: float | None = None
    within: float = 10.0
    tries: int = 4
    backoff: float = 0.1
    experiments: int = 0

    def __post_init__(self) -> None:
        if self.timeout is not None:
            check_number("timeout", self.timeout, 0.0, above=True, endless=True)
        check_number("within", self.within, 0.0)
        check_number("tries", self.tries, 0, above=True)
        check_number("backoff", self.backoff, 0.0)
        check_number("experiments", self.experiments, 0)


class RunOptions(TypedDict, total=False):
    """`Agent.run` describes each."""

    arguments: Mapping[str, Any]
    keep: Iterable[Fact]
    max_steps: int
    max_calls: int | None
    time_limit: float | None
    dry_run: bool
    approved: Request | None


def check_run_options(options: RunOptions) -> None:
    known = RunOptions.__annotations__
    if strangers := [name for name in options if name not in known]:
        raise unknown("option", strangers[0], known)
    check_number("max_steps", options.get("max_steps", MAX_STEPS), 0)
    if (calls := options.get("max_calls")) is not None:
        check_number("max_calls", calls, 0)
    if (seconds := options.get("time_limit")) is not None:
        check_number("time_limit", seconds, 0.0, endless=True)
    if not isinstance(options.get("approved"), Request | None):
        raise InputError("approved takes the request in an earlier outcome's pending.")
