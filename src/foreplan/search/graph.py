"""The states that a search has met, as parallel lists with the statistics on the edges."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple

from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.world import A, NoState, S, World

if TYPE_CHECKING:
    from foreplan.search.rewards import EdgeRewards

ROOT = 0
NO_EDGE = -1

# What an edge's target can be, other than a node.
UNTRIED = -1
NOWHERE = -2

MAX_EDGES = 5_000_000


class Ending(NamedTuple):
    """How a search ended."""

    path: list[int] | None
    """The edges from the root to a goal, if it found one."""
    limit: str = ""
    """The limit that left part of the graph unexplored, in words; empty if none did."""


class Graph(Generic[S, A]):
    """Equal states share a node. Actions are listed, and outcomes predicted, only on demand."""

    def __init__(self, world: World[S, A], deadline: Deadline = NEVER) -> None:
        self.world = world
        self.deadline = deadline
        self.expanded = 0
        self._by_key: dict[Hashable, int] = {}

        self.state: list[S] = []
        self.is_goal: list[bool] = []
        self.parent: list[int] = []
        """The edge by which the best known path arrives."""
        self.depth: list[int] = []
        self.out: list[range | None] = []

        self.source: list[int] = []
        self.action: list[A] = []
        self.target: list[int] = []
        self.confidence: list[float] = []
        self.layer: list[str] = []
        self.visits: list[int] = []
        self.value: list[float] = []

        self._node(world.start(), NO_EDGE, 0)

    def edges(self, node: int) -> range:
        """The node's edges, listed on first use."""
        if (found := self.out[node]) is None:
            self.deadline.check()
            actions = self.world.actions(self.state[node])
            count = len(actions)
            if len(self.action) + count > MAX_EDGES:
                raise OutOfBudget(f"the search reached its limit of {MAX_EDGES:,} edges")
            found = self.out[node] = range(len(self.action), len(self.action) + count)
            self.expanded += 1
            self.action += actions
            self.source += [node] * count
            self.target += [UNTRIED] * count
            self.confidence += [0.0] * count
            self.layer += [""] * count
            self.visits += [0] * count
            self.value += [0.0] * count
        return found

    def follow(self, edge: int) -> int:
        """The edge's target, predicted on first use: a node, or `NOWHERE`."""
        if self.target[edge] == UNTRIED:
            self.deadline.check()
            source = self.source[edge]
            prediction = self.world.predict(self.state[source], self.action[edge])
            if isinstance(prediction, NoState):
                self.target[edge], self.layer[edge] = NOWHERE, prediction.value
            else:
                self.confidence[edge], self.layer[edge] = prediction.confidence, prediction.layer
                self.target[edge] = self._node(prediction.state, edge, self.depth[source] + 1)
        return self.target[edge]

    def cost(self, edge: int) -> float:
        return self.world.cost(self.state[self.source[edge]], self.action[edge])

    def reparent(self, edge: int) -> None:
        """Make the edge the best known way to its target."""
        self.parent[self.target[edge]] = edge
        self.depth[self.target[edge]] = self.depth[self.source[edge]] + 1

    def path_to(self, node: int) -> list[int]:
        path = []
        while (edge := self.parent[node]) != NO_EDGE:
            path.append(edge)
            node = self.source[edge]
        return path[::-1]

    # A search tells what the lists do not show. Only a `RecordedGraph` keeps it.

    def note_iteration(self, path: Sequence[int]) -> None:
        """These edges have each had one more visit."""

    def note_rewards(self, rewards: "EdgeRewards[S, A]") -> None: ...

    def note_dead_end(self, node: int) -> None: ...

    def note_choice(self, path: Sequence[int]) -> None: ...

    def _node(self, state: S, parent: int, depth: int) -> int:
        node = len(self.state)
        key = self.world.key(state)
        if key is not None and (known := self._by_key.setdefault(key, node)) != node:
            return known
        self.state.append(state)
        self.is_goal.append(self.world.is_goal(state))
        self.parent.append(parent)
        self.depth.append(depth)
        self.out.append(None)
        return node


def depth_limit(max_depth: int | None) -> str:
    return f"the depth limit of {max_depth} was reached"
