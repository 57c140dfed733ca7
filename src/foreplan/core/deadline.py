"""Time limits."""

import math
from time import monotonic


class OutOfBudget(Exception):
    """A limit was reached. The message names it."""


class Deadline:
    """A moment after which work stops. With no seconds it never comes."""

    def __init__(self, seconds: float | None = None, *, within: "Deadline | None" = None) -> None:
        self.seconds, self._within = seconds, within
        self._reason = "" if seconds is None else f"the time limit of {seconds:g} s was reached"
        self._end = math.inf if seconds is None else monotonic() + seconds

    def remaining(self) -> float:
        """Seconds left: 0 once it has passed, infinite if there is no limit."""
        own = max(0.0, self._end - monotonic())
        return min(own, self._within.remaining()) if self._within else own

    def check(self) -> None:
        """Raise `OutOfBudget` if the moment has passed."""
        if not self.remaining():
            raise OutOfBudget(self.reached())

    def reached(self) -> str:
        return self._within.reached() if self._within and monotonic() < self._end else self._reason

    def bring_forward(self, reason: str) -> None:
        """Make it pass now, if it has not yet."""
        if self.remaining():
            self._reason, self._end = reason, -math.inf


NEVER = Deadline()
