"""How patient an agent is."""

import math
from dataclasses import dataclass, fields

from foreplan.core.errors import InputError


@dataclass(frozen=True)
class Settings:
    timeout: float = 300.0
    """Seconds for one call or one observation."""
    tries: int = 4
    """Of a call that fails, and of one call from one state."""
    backoff: float = 0.1
    """Seconds before the second try. Each later wait is twice as long."""
    experiments: int = 20
    """The most calls in a run that are made on a guess."""

    def __post_init__(self) -> None:
        for one in fields(self):
            positive = one.name in ("timeout", "tries")
            check_limit(one.name, getattr(self, one.name), one.type is int, positive)


def check_limit(name: str, value: object, whole: bool, positive: bool = False) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or (whole and not isinstance(value, int))
        or math.isnan(value)
        or (value <= 0 if positive else value < 0)
    ):
        least = "above 0" if positive else "of 0 or more"
        raise InputError(f"{name} must be a {'whole ' * whole}number {least}, not {value!r:.80}.")
