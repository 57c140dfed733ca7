"""What can be asked of `solve`, checked before any search starts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TypeVar

from foreplan.core.errors import InputError, did_you_mean

T = TypeVar("T")

REWARDS = ("likelihood", "confidence", "self_evaluation", "heuristic")

_AT_LEAST = {
    "iterations": 1,
    "max_depth": 0,
    "width": 1,
    "samples": 1,
    "max_calls": 0,
    "max_tokens": 0,
    "distance_work": 1,
    "exploration": 0.0,
    "temperature": 0.0,
}


@dataclass(frozen=True)
class Options:
    """None stands for the method's own default."""

    optimal: bool | None = None
    world: str | None = None
    iterations: int | None = None
    max_depth: int | None = None
    width: int | None = None
    exploration: float | None = None
    rewards: Mapping[str, float] | None = None
    samples: int | None = None
    temperature: float | None = None
    distance_work: int | None = None
    max_calls: int | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        for name, least in _AT_LEAST.items():
            if (value := getattr(self, name)) is not None:
                check_number(name, value, least)
        if self.world not in (None, "rules", "model"):
            raise InputError(f'world must be "rules" or "model", not "{self.world}".')
        for name, weight in (self.rewards or {}).items():
            if name not in REWARDS:
                hint = did_you_mean(name, REWARDS) or f" There are: {', '.join(REWARDS)}."
                raise InputError(f'unknown reward "{name}".{hint}')
            check_number(f"the weight of {name}", weight, 0.0)

    def refuse_all_but(self, used: frozenset[str], method: str) -> None:
        """An option that would change nothing is more likely a mistake than a wish."""
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and field.name not in used and value != "rules":
                raise InputError(f'{field.name} has no meaning for the method "{method}".')

    def weights(self, defaults: Mapping[str, float]) -> dict[str, float]:
        return {**dict.fromkeys(REWARDS, 0.0), **defaults, **(self.rewards or {})}


def check_number(name: str, value: object, least: float) -> None:
    """If `least` is an integer, the value must be one too."""
    whole = isinstance(least, int)
    if not isinstance(value, int if whole else int | float) or not least <= value < math.inf:
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind}, {least:g} or more, not {value!r}.")


def default(value: T | None, fallback: T) -> T:
    return fallback if value is None else value
