"""Monte Carlo tree search as RAP uses it (Hao et al., 2023).

The tree is the graph's best known paths: an edge that leads to a state already reached as soon is
closed. No iteration is spent on a subtree that has nothing left to try.
"""

import math
from collections.abc import Callable
from random import Random
from typing import Generic

from foreplan.core.deadline import OutOfBudget
from foreplan.core.words import counted
from foreplan.core.world import A, S
from foreplan.search.graph import NOWHERE, ROOT, UNTRIED, depth_limit
from foreplan.search.rewards import EdgeRewards


def uct(value: float, visits: int, parent_visits: int, exploration: float) -> float:
    """An unvisited child counts as visited once, and brings its cheap reward as its value."""
    return value + exploration * math.sqrt(math.log(max(parent_visits, 1)) / max(visits, 1))


def best_mean_return(rewards: EdgeRewards[S, A], path: list[int]) -> None:
    """RAP's backup: an edge is worth the best, over the paths below, of their mean reward."""
    value, total = rewards.graph.value, 0.0
    for length, edge in enumerate(reversed(path), 1):
        total += rewards.total[edge]
        value[edge] = max(value[edge], total / length)


def mean_outcome(rewards: EdgeRewards[S, A], path: list[int]) -> None:
    """LATS's backup: the mean of an edge's own reward, and 1 or 0 for each attempt through it."""
    graph = rewards.graph
    outcome = float(graph.is_goal[graph.target[path[-1]]])
    for edge in path:
        value = graph.value[edge] if graph.visits[edge] else rewards.total[edge]
        graph.value[edge] = value + (outcome - value) / (graph.visits[edge] + 2)


class TreeSearch(Generic[S, A]):
    """Select, expand, simulate and back up.

    These are one descent: at a node that is new, UCT is just the best cheap reward, which is the
    paper's simulation.
    """

    def __init__(
        self,
        rewards: EdgeRewards[S, A],
        *,
        max_depth: int,
        exploration: float = 1.0,
        seed: int = 0,
        only_shorter: bool = False,
        backup: Callable[[EdgeRewards[S, A], list[int]], None] = best_mean_return,
    ) -> None:
        """With `only_shorter`, each goal that is found lowers the depth limit to below its own."""
        self.rewards, self.graph = rewards, rewards.graph
        self.max_depth, self.exploration, self.only_shorter = max_depth, exploration, only_shorter
        self.backup = backup
        self.interrupted = False
        """Whether a limit on time, calls or tokens ended the search."""
        self.iterations: list[list[int]] = []
        """The path that each iteration took."""
        self._random = Random(seed)
        self._finished: set[int] = set()

    def run(self, iterations: int, go_on: Callable[[list[int]], bool] = bool) -> str:
        """Returns the limit that ended the search, or nothing if the graph is exhausted.

        `go_on` sees each iteration's path, and can end the search.
        """
        try:
            while (path := self._descend(len(self.iterations) < iterations)) is not None:
                self._back_up(path)
                if not go_on(path):
                    break
        except OutOfBudget as limit:
            self.interrupted = True
            return str(limit)
        graph = self.graph
        if ROOT not in self._finished:
            return f"{counted(iterations, 'iteration')} ran out"
        cut = any(
            out is None and not goal for out, goal in zip(graph.out, graph.is_goal, strict=True)
        )
        return depth_limit(self.max_depth) if cut else ""

    def traces(self) -> list[list[int]]:
        """The path to each goal that was reached."""
        return [self.graph.path_to(node) for node, goal in enumerate(self.graph.is_goal) if goal]

    def _descend(self, allowed: bool) -> list[int] | None:
        """One iteration's path, or None if there is to be no other."""
        graph = self.graph
        node, found_new = ROOT, False
        while ROOT not in self._finished:
            at_end = graph.is_goal[node] or graph.depth[node] >= self.max_depth
            edge = None if at_end else self._select(node)
            if edge is None:
                self._finished.add(node)
                if found_new:
                    return graph.path_to(node)
                node = graph.source[graph.parent[node]] if node != ROOT else ROOT
            elif graph.target[edge] != UNTRIED:
                node = graph.target[edge]
            elif not allowed:
                break
            elif (child := self.rewards.follow(edge)) != NOWHERE:
                if graph.depth[node] + 1 < graph.depth[child]:
                    self._shorten(edge)
                if graph.parent[child] == edge:
                    node, found_new = child, True
        return None

    def _select(self, node: int) -> int | None:
        graph = self.graph
        edges = self.rewards.edges(node)
        parent_visits = sum(graph.visits[edges.start : edges.stop])
        best, best_score = [], -math.inf
        for edge in edges:
            child, visits = graph.target[edge], graph.visits[edge]
            if child != UNTRIED and (
                child == NOWHERE or graph.parent[child] != edge or child in self._finished
            ):
                continue
            value = graph.value[edge] if visits else self.rewards.total[edge]
            score = uct(value, visits, parent_visits, self.exploration)
            if score > best_score:
                best, best_score = [edge], score
            elif score == best_score:
                best.append(edge)
        return self._random.choice(best) if best else None

    def _shorten(self, edge: int) -> None:
        """A shorter way to a known state brings all below it nearer, and so opens it again."""
        graph = self.graph
        waiting = [edge]
        for edge in waiting:
            child = graph.target[edge]
            if child >= 0 and graph.depth[graph.source[edge]] + 1 < graph.depth[child]:
                graph.reparent(edge)
                self._finished.discard(child)
                waiting += graph.out[child] or ()

    def _back_up(self, path: list[int]) -> None:
        graph = self.graph
        self.iterations.append(path)
        self.backup(self.rewards, path)
        for edge in path:
            graph.visits[edge] += 1
        graph.note_iteration(path)
        if self.only_shorter and graph.is_goal[graph.target[path[-1]]]:
            self.max_depth = len(path) - 1
