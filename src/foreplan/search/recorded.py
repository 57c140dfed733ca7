"""A graph that also remembers in which order things happened."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.recording import Edge, Iteration, Node, Purpose
from foreplan.core.world import A, NoState, S, World
from foreplan.search.graph import NO_EDGE, NOWHERE, ROOT, UNTRIED, Graph
from foreplan.search.rewards import EdgeRewards


class Focus(NamedTuple):
    """What the search is busy with, and so what a model call is about."""

    purpose: Purpose = "other"
    place: Literal["node", "edge"] | None = None
    at: int = 0


class RecordedGraph(Graph[S, A]):
    def __init__(self, world: World[S, A], deadline: Deadline = NEVER) -> None:
        super().__init__(world, deadline)
        self.focus = Focus()
        self.chosen: Sequence[int] = ()
        self.dead_ends: set[int] = set()
        self.rewards: EdgeRewards[S, A] | None = None
        self.iterations: list[Iteration] = []
        # When each happened: in which iteration, and at which expansion.
        self.listed: dict[int, tuple[int, int]] = {}
        self.tried: dict[int, tuple[int, int]] = {}

    def edges(self, node: int) -> range:
        if self.out[node] is None:
            self.focus = Focus("propose", "node", node)
            super().edges(node)
            self.listed[node] = self._now()
        self.focus = Focus("judge", "node", node)
        return super().edges(node)

    def follow(self, edge: int) -> int:
        self.focus = Focus("predict", "edge", edge)
        if self.target[edge] == UNTRIED:
            super().follow(edge)
            self.tried[edge] = self._now()
        return self.target[edge]

    def note_iteration(self, path: Sequence[int]) -> None:
        end = self.target[path[-1]]
        end = self.source[path[-1]] if end == NOWHERE else end
        values = [self.value[edge] for edge in path]
        self.iterations.append({"node": end, "path": list(path), "values": values})
        self.focus = Focus("other", "node", end)

    def note_rewards(self, rewards: EdgeRewards[S, A]) -> None:
        self.rewards = rewards

    def note_dead_end(self, node: int) -> None:
        self.dead_ends.add(node)

    def note_choice(self, path: Sequence[int]) -> None:
        self.chosen = path

    def add(self, node: int, action: A) -> int:
        """A new edge, for an action that was not listed."""
        return self._add_edges(node, [action]).start

    def extend(self, action: A) -> None:
        """One more step of a walk that never turns back."""
        edge = self.add(self.target[self.chosen[-1]] if self.chosen else ROOT, action)
        self.follow(edge)
        self.note_iteration([edge])
        self.chosen = [*self.chosen, edge]
        self.focus = Focus("propose", "node", self.target[edge])

    def _now(self) -> tuple[int, int]:
        return len(self.iterations) + 1, self.expanded


class Snapshot:
    """A recorded graph as JSON values. Past `most` edges, it keeps the chosen and the earliest."""

    def __init__(self, graph: RecordedGraph[Any, Any], most: int) -> None:
        self.graph = graph
        kept: Sequence[int] = range(len(graph.action))
        if len(kept) > most:
            untried = (edge for edge in kept if graph.target[edge] == UNTRIED)
            kept = sorted({*graph.chosen, *islice(chain(graph.tried, untried), most)})
        self.edge_at = {edge: at for at, edge in enumerate(kept)}
        self.left_out = len(graph.action) - len(kept)
        self._parent = self._tree()
        self.node_at = {node: at for at, node in enumerate(self._parent)}
        # A search that has no iterations is replayed one expansion at a time.
        self._clock = 0 if graph.iterations else 1

    def _tree(self) -> dict[int, int]:
        """The edge that each kept node is drawn under. The chosen path is a branch of the tree."""
        graph, parent = self.graph, {ROOT: NO_EDGE}
        for edge in graph.chosen:
            if graph.target[edge] >= 0:
                parent.setdefault(graph.target[edge], edge)
        for edge in islice(graph.tried, len(self.edge_at)):
            if edge in self.edge_at and (node := graph.target[edge]) >= 0:
                # A better way that was found later may be among the edges that are left out.
                parent.setdefault(node, edge if self.left_out else graph.parent[node])
        return dict(sorted(parent.items()))

    def nodes(self, look: Callable[[Any], Node]) -> list[Node]:
        graph, nodes = self.graph, []
        for node, parent in self._parent.items():
            shown, out = look(graph.state[node]), graph.out[node]
            if parent != NO_EDGE:
                shown["parent"] = self.edge_at[parent]
            if graph.is_goal[node]:
                shown["goal"] = True
            elif node in graph.dead_ends or (out is not None and not out):
                shown["dead_end"] = True
            nodes.append(shown)
        return nodes

    def edges(self, name: Callable[[Any], str]) -> list[Edge]:
        return [self._edge(edge, name(self.graph.action[edge])) for edge in self.edge_at]

    def _edge(self, edge: int, action: str) -> Edge:
        graph = self.graph
        source, target = graph.source[edge], graph.target[edge]
        shown: Edge = {"source": self.node_at[source], "action": action, "outcome": "untried"}
        shown["listed"] = (graph.listed.get(source) or graph.tried[edge])[self._clock]
        if edge in graph.tried:
            shown["tried"] = graph.tried[edge][self._clock]
        if target == NOWHERE:
            is_illegal = graph.layer[edge] == NoState.ILLEGAL.value
            shown["outcome"] = "illegal" if is_illegal else "unknown"
        elif target != UNTRIED:
            shown["outcome"], shown["target"] = "reached", self.node_at[target]
            shown["layer"], shown["confidence"] = graph.layer[edge], graph.confidence[edge]
        if graph.visits[edge]:
            shown["visits"], shown["value"] = graph.visits[edge], graph.value[edge]
        if (rewards := graph.rewards) and edge in rewards.parts:
            parts = rewards.parts[edge].items()
            shown["rewards"] = {n: float(r) for n, r in parts if rewards.weights.get(n)}
            shown["reward"] = rewards.total[edge]
        return shown

    def iterations(self) -> list[Iteration]:
        """Up to the first that touches what is left out."""
        graph, kept = self.graph, []
        expansions: Iterator[Iteration] = (
            {"node": node, "path": [], "values": []} for node in graph.listed
        )
        for one in graph.iterations or expansions:
            if one["node"] not in self.node_at or any(e not in self.edge_at for e in one["path"]):
                break
            path = [self.edge_at[edge] for edge in one["path"]]
            kept.append(Iteration(node=self.node_at[one["node"]], path=path, values=one["values"]))
        return kept
