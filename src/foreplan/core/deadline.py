"""Time limits."""

import math
from time import monotonic


class OutOfBudget(Exception):
    """A limit was reached. The message names it."""


class Deadline:
    """A moment after which work stops. With no seconds it never comes."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self._end = math.inf if seconds is None else monotonic() + seconds

    def remaining(self) -> float:
        """Seconds left: 0 once it has passed, infinite if there is no limit."""
        return max(0.0, self._end - monotonic())

    def check(self) -> None:
        """Raise `OutOfBudget` if the moment has passed."""
        if monotonic() >= self._end:
            raise OutOfBudget(self.reached())

    def reached(self) -> str:
        return f"the time limit of {self.seconds:g} s was reached"


NEVER = Deadline()
