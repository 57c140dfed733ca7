"""What a search asks of a task: a world model to look ahead in, and a guide to judge steps."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from enum import Enum
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

S = TypeVar("S")
A = TypeVar("A")


class Problem(Protocol[S, A]):
    """A user's own problem. No base class is needed.

    Optional parts: `cost(state, action)`, `heuristic(state)`, `admissible`, `key(state)`,
    `describe(state)`, `progress(state)` and `instruction`.
    """

    def start(self) -> S:
        """The first state."""

    def actions(self, state: S) -> Sequence[A]:
        """Those that are legal in the state."""

    def step(self, state: S, action: A) -> S:
        """The state after one of those actions."""

    def goal(self, state: S) -> bool:
        """Whether the state meets the goal."""


LAYERS = ("rules", "logs", "model")
"""Where a prediction can come from, the surest first."""


class Prediction(NamedTuple):
    state: Any
    confidence: float = 1.0
    layer: str = "rules"


class NoState(Enum):
    ILLEGAL = "illegal"
    """The action is known not to apply."""
    UNKNOWN = "unknown"
    """This world model cannot say. Another might."""


class World(ABC, Generic[S, A]):
    """A model of what actions do. It need not be right."""

    exact = True
    """Whether it is the truth, so that running out of states proves that there is no plan."""

    @abstractmethod
    def start(self) -> S: ...

    @abstractmethod
    def actions(self, state: S) -> Sequence[A]: ...

    @abstractmethod
    def predict(self, state: S, action: A) -> Prediction | NoState: ...

    @abstractmethod
    def is_goal(self, state: S) -> bool: ...

    def key(self, state: S) -> Hashable | None:
        """States with equal keys are merged. None keeps a state apart."""
        return None

    def cost(self, state: S, action: A) -> float:
        return 1


class Simulator(World[S, A]):
    """A world that can carry out any action that it offers."""

    @abstractmethod
    def step(self, state: S, action: A) -> S:
        """The next state. Whether the action is legal is not checked."""


Rewards = Mapping[str, float]
"""A step's rewards by name. None is negative."""


class Guide(ABC, Generic[S, A]):
    """Judges steps: cheaply before their outcome is predicted, and again after."""

    @abstractmethod
    def before(self, state: S, actions: Sequence[A]) -> Sequence[Rewards]:
        """The rewards of all siblings at once."""

    def after(self, state: S, action: A, prediction: Prediction) -> Rewards:
        """The rewards that the outcome changes."""
        return {}
