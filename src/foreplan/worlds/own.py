"""A user's own problem class as a world model."""

import math
from collections.abc import Hashable, Iterable, Sequence
from copy import deepcopy
from typing import Any

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import listed
from foreplan.core.world import Prediction, World

_PARTS = {
    "start": "start()",
    "actions": "actions(state)",
    "step": "step(state, action)",
    "goal": "goal(state)",
    "heuristic": "heuristic(state)",
}


def require(problem: object, parts: Iterable[str], purpose: str) -> None:
    """Name every part that is missing, before any search starts."""
    if missing := [part for part in parts if not hasattr(problem, part)]:
        hint = did_you_mean(
            missing[0], (n for n in dir(problem) if n[0] != "_" and n not in _PARTS)
        )
        raise InputError(
            f"{type(problem).__name__} lacks {listed([_PARTS[part] for part in missing])}, "
            f"which {purpose} needs.{hint.replace('Did you mean', 'It has').replace('?', '.')}"
        )


class OwnWorld(World[Any, Any]):
    def __init__(self, problem: Any) -> None:
        if isinstance(problem, type):
            raise InputError(f"pass an instance of the problem class: {problem.__name__}().")
        require(problem, ("start", "actions", "step", "goal"), "every search")
        self.problem = problem
        self.has_costs = hasattr(problem, "cost")
        self._key = getattr(problem, "key", None)

    def start(self) -> Any:
        start = self.problem.start
        return start() if callable(start) else start

    def actions(self, state: Any) -> Sequence[Any]:
        actions = self.problem.actions(state)
        # A set's order changes from one process to the next.
        return sorted(actions, key=repr) if isinstance(actions, set | frozenset) else list(actions)

    def predict(self, state: Any, action: Any) -> Prediction:
        return Prediction(self.step(state, action))

    def step(self, state: Any, action: Any) -> Any:
        # A step that changes a list or dict in place must not change the search's own copy.
        after = self.problem.step(state if _is_value(state) else deepcopy(state), action)
        if after is None:
            raise InputError(f"step({state!r}, {action!r}) returned None, not the next state.")
        return after

    def is_goal(self, state: Any) -> bool:
        return bool(self.problem.goal(state))

    def key(self, state: Any) -> Hashable | None:
        if self._key:
            key: Hashable = self._key(state)
            return key
        try:
            return _frozen(state)
        except TypeError:
            return None

    def cost(self, state: Any, action: Any) -> float:
        cost: float = self.problem.cost(state, action) if self.has_costs else 1
        if not 0 <= cost < math.inf:
            raise InputError(f"cost({state!r}, {action!r}) is {cost}. A cost must be 0 or more.")
        return cost


def _is_value(state: object) -> bool:
    """Whether it is hashed by its content, which by Python's convention means it is immutable."""
    try:
        hash(state)
    except TypeError:
        return False
    return type(state).__hash__ is not object.__hash__


def _frozen(state: object) -> Hashable:
    if _is_value(state):
        return state
    if isinstance(state, list | tuple):
        return tuple(map(_frozen, state))
    if isinstance(state, dict):
        return frozenset((key, _frozen(value)) for key, value in state.items())
    if isinstance(state, set):
        return frozenset(state)
    raise TypeError
