"""The search of GATS (Williams and Nowicki, 2026): UCB1 for one step at a time."""

import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple

from foreplan.core.world import A, S
from foreplan.search.graph import NOWHERE, ROOT, Ending, Graph, depth_limit

# A step that costs nothing still counts for this much, or a walk could circle for ever.
LEAST_STEP = 1e-3
# The worth of a state whose distance is not known: little, but it is no dead end.
_UNKNOWN_VALUE = 1e-9


class Route(NamedTuple):
    """The best known way from a state to the goal."""

    distance: float | None
    """In steps of the cheapest kind. Infinite if there is no way; None if it is not known."""
    first: Any = None
    """The action that the way begins with."""


def ucb1(value: float, visits: int, parent_visits: int, exploration: float) -> float:
    return value + exploration * math.sqrt(2 * math.log(parent_visits) / visits)


def state_value(distance: float) -> float:
    return 10 / (distance + 1)


def pick_value(value: float, confidence: float, penalty: float) -> float:
    return confidence * value - penalty * (1 - confidence)


class StepwiseSearch(Generic[S, A]):
    """At each state, spend `budget` picks on its actions, then take the best."""

    def __init__(
        self,
        graph: Graph[S, A],
        route: Callable[[S], Route],
        *,
        budget: int = 10,
        exploration: float = 1.0,
        penalty: float = 1.0,
        unit_cost: float = 1.0,
        promising_first: bool = True,
    ) -> None:
        self.graph, self.route = graph, route
        self.budget, self.exploration, self.penalty = budget, exploration, penalty
        self.unit_cost, self.promising_first = unit_cost, promising_first
        self.dead_ends: set[int] = set()
        self.picks = 0

    def run(self, max_depth: int | None = None, start: int = ROOT) -> Ending:
        graph = self.graph
        path: list[int] = []
        entered, node = {start}, start
        while not graph.is_goal[node]:
            if len(path) == max_depth:
                return Ending(None, depth_limit(max_depth))
            edge = self._choose(node, entered)
            if edge is not None:
                path.append(edge)
                entered.add(node := graph.target[edge])
            elif path:
                node = graph.source[path.pop()]
            else:
                return Ending(None)
        graph.note_choice(path)
        return Ending(path)

    def _choose(self, node: int, entered: set[int]) -> int | None:
        """The best edge to a state that this walk has not been in."""
        graph = self.graph
        route = self.route(graph.state[node])
        if route.distance == math.inf:
            self._give_up(node)
            return None
        edges = graph.edges(node)
        untried = [edge for edge in reversed(edges) if not graph.visits[edge]]
        if self.promising_first:
            untried.sort(key=lambda edge: graph.action[edge] == route.first)
        alive = [e for e in edges if graph.visits[e] and self._leads_on(e, entered)]
        spent = 0
        # Unexplored is not a dead end: go past the budget until some way on is found.
        while (spent < self.budget and alive) or (untried and not alive):
            spent += 1
            total = sum(graph.visits[edges.start : edges.stop])
            edge = untried.pop() if untried else max(alive, key=lambda e: self._score(e, total))
            self._pick(edge)
            if graph.visits[edge] == 1 and self._leads_on(edge, entered):
                alive.append(edge)
        # The penalty alone would put off a doubtful step for as long as any sure one is left.
        nearer = [
            edge for edge in alive if self._distance(graph.target[edge]) < self._distance(node)
        ]
        return max(nearer or alive, key=graph.value.__getitem__, default=None)

    def _give_up(self, node: int) -> None:
        self.dead_ends.add(node)
        self.graph.note_dead_end(node)

    def _distance(self, node: int) -> float:
        distance = self.route(self.graph.state[node]).distance
        return math.inf if distance is None else distance

    def _score(self, edge: int, total: int) -> float:
        return ucb1(self.graph.value[edge], self.graph.visits[edge], total, self.exploration)

    def _leads_on(self, edge: int, entered: set[int]) -> bool:
        child = self.graph.target[edge]
        return child != NOWHERE and child not in entered and child not in self.dead_ends

    def _pick(self, edge: int) -> None:
        graph = self.graph
        graph.deadline.check()
        self.picks += 1
        worth = 0.0
        if (child := graph.follow(edge)) != NOWHERE:
            distance = self.route(graph.state[child]).distance
            if distance == math.inf:
                self._give_up(child)
            # The paper's steps all cost 1. What this one costs beyond that adds to the distance.
            extra = max(graph.cost(edge) / self.unit_cost, LEAST_STEP) - 1
            value = _UNKNOWN_VALUE if distance is None else state_value(distance + extra)
            worth = pick_value(value, graph.confidence[edge], self.penalty)
        graph.visits[edge] += 1
        graph.value[edge] += (worth - graph.value[edge]) / graph.visits[edge]
        graph.note_iteration([edge])
