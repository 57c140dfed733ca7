"""A guide's rewards, kept for each edge of a graph and combined into one number."""

import math
from collections.abc import Mapping
from typing import Generic

from foreplan.core.world import A, Guide, Prediction, Rewards, S
from foreplan.search.graph import NOWHERE, Graph


def combined(rewards: Rewards, weights: Mapping[str, float]) -> float:
    """The weighted geometric mean: for two rewards, `r0^a * r1^(1-a)`. With none, 1."""
    shares = [(reward, weights[name]) for name, reward in rewards.items() if weights.get(name)]
    total = sum(weight for _, weight in shares)
    return math.prod([math.pow(reward, weight / total) for reward, weight in shares], start=1.0)


class EdgeRewards(Generic[S, A]):
    """Each edge has its cheap reward from when it is listed, and its full one once followed."""

    def __init__(self, graph: Graph[S, A], guide: Guide[S, A], weights: Mapping[str, float]):
        self.graph, self.guide, self.weights = graph, guide, weights
        self.parts: dict[int, Rewards] = {}
        self.total: dict[int, float] = {}
        self._settled: set[int] = set()
        graph.note_rewards(self)

    def edges(self, node: int) -> range:
        """Like the graph's own, with the cheap rewards of all siblings from one call."""
        graph = self.graph
        edges = graph.edges(node)
        if edges and edges[0] not in self.parts:
            cheap = self.guide.before(graph.state[node], graph.action[edges.start : edges.stop])
            for edge, rewards in zip(edges, cheap, strict=True):
                self._keep(edge, rewards)
        return edges

    def follow(self, edge: int) -> int:
        graph = self.graph
        child = graph.follow(edge)
        if child != NOWHERE and edge not in self._settled:
            prediction = Prediction(graph.state[child], graph.confidence[edge], graph.layer[edge])
            more = self.guide.after(graph.state[graph.source[edge]], graph.action[edge], prediction)
            self._keep(edge, {**self.parts[edge], **more})
            self._settled.add(edge)
        return child

    def mean(self, path: list[int]) -> float:
        return math.fsum(self.total[edge] for edge in path) / max(len(path), 1)

    def _keep(self, edge: int, rewards: Rewards) -> None:
        self.parts[edge], self.total[edge] = rewards, combined(rewards, self.weights)
