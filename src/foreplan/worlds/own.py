"""A user's own problem class as a world model."""

import math
from collections.abc import Hashable, Iterable, Sequence
from copy import deepcopy
from typing import Any

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import listed
from foreplan.core.world import Prediction, Simulator
from foreplan.worlds.values import frozen, has_identity, is_value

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


def optional_part(problem: object, name: str) -> Any:
    """One that takes no argument, whether it is an attribute or a method. None if it is absent."""
    part = getattr(problem, name, None)
    return part() if callable(part) else part


def picture_of(problem: Any, state: Any) -> list[str] | None:
    """The rows of the problem's `picture`, which may give them as one text. None if it has none."""
    if not callable(getattr(problem, "picture", None)):
        return None
    rows = problem.picture(state)
    return rows.splitlines() if isinstance(rows, str) else [*map(str, rows)]


class OwnWorld(Simulator[Any, Any]):
    def __init__(self, problem: Any) -> None:
        if isinstance(problem, type):
            raise InputError(f"pass an instance of the problem class: {problem.__name__}().")
        require(problem, ("start", "actions", "step", "goal"), "every search")
        for part in ("actions", "step", "goal", "cost", "heuristic", "key", "describe", "progress"):
            if not callable(getattr(problem, part, len)):
                raise InputError(f"{type(problem).__name__}.{part} must be a method.")
        self.problem = problem
        self.has_costs = hasattr(problem, "cost")

    def start(self) -> Any:
        start = self.problem.start
        return start() if callable(start) else start

    def actions(self, state: Any) -> Sequence[Any]:
        actions = _returned(self.problem.actions(state), "actions", "a list")
        # A set's order changes from one process to the next.
        return sorted(actions, key=repr) if isinstance(actions, set | frozenset) else list(actions)

    def predict(self, state: Any, action: Any) -> Prediction:
        return Prediction(self.step(state, action))

    def step(self, state: Any, action: Any) -> Any:
        # A step that changes its state in place must not change the search's own copy.
        if is_value(state):
            after = self.problem.step(state, action)
        elif not has_identity(state):
            after = self.problem.step(deepcopy(state), action)
        else:
            # A copy of such an object is another object, so a change can only be noticed.
            before = frozen(state, look_inside=2)
            after = self.problem.step(state, action)
            if frozen(state, look_inside=2) != before:
                raise InputError(
                    "step changed its state in place. Return a new state, or make the state's "
                    "classes dataclasses, which are copied."
                )
        return _returned(after, "step", "the next state")

    def is_goal(self, state: Any) -> bool:
        return bool(_returned(self.problem.goal(state), "goal", "True or False"))

    def key(self, state: Any) -> Hashable | None:
        key = self.problem.key(state) if hasattr(self.problem, "key") else state
        merged_by: Hashable = None if key is None else frozen(key)
        return merged_by

    def cost(self, state: Any, action: Any) -> float:
        cost: float = self.problem.cost(state, action) if self.has_costs else 1
        if not 0 <= cost < math.inf:
            raise InputError(f"cost({state!r}, {action!r}) is {cost}. A cost must be 0 or more.")
        return cost


def _returned(value: Any, method: str, wanted: str) -> Any:
    if value is None:
        raise InputError(f"{method}() returned None. It must return {wanted}.")
    return value
