"""The time, as something that a simulation can replace."""

from typing import Protocol


class Clock(Protocol):
    """The `time` module is one."""

    def time(self) -> float:
        """Seconds since a moment that all processes agree on."""
        ...

    def sleep(self, seconds: float, /) -> None: ...
