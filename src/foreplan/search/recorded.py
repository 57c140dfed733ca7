"""A graph that also remembers in which order things happened."""

from collections.abc import Callable, Sequence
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
    """It stops taking notes once `most_edges` have been tried."""

    def __init__(self, world: World[S, A], most_edges: int, deadline: Deadline = NEVER) -> None:
        super().__init__(world, deadline)
        self.most_edges = most_edges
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
            if len(self.tried) < self.most_edges:
                self.listed[node] = self.now()
        self.focus = Focus("judge", "node", node)
        return super().edges(node)

    def follow(self, edge: int) -> int:
        self.focus = Focus("predict", "edge", edge)
        if self.target[edge] == UNTRIED:
            super().follow(edge)
            if len(self.tried) < self.most_edges:
                self.tried[edge] = self.now()
        return self.target[edge]

    def note_iteration(self, path: Sequence[int]) -> None:
        end = self.target[path[-1]]
        end = self.source[path[-1]] if end == NOWHERE else end
        if len(self.tried) < self.most_edges:
            values = [self.value[edge] for edge in path]
            self.iterations.append({"node": end, "path": list(path), "values": values})
        self.focus = Focus("other", "node", end)

    def note_rewards(self, rewards: EdgeRewards[S, A]) -> None:
        self.rewards = rewards

    def note_dead_end(self, node: int) -> None:
        self.dead_ends.add(node)

    def note_choice(self, path: Sequence[int]) -> None:
        self.chosen = path

    def add(self, node: int, actions: Sequence[A]) -> range:
        """New edges, whether or not the world would list their actions."""
        first = len(self.action)
        self.action += actions
        blanks: list[tuple[list[Any], object]] = [
            (self.source, node), (self.target, UNTRIED), (self.confidence, 0.0),
            (self.layer, ""), (self.visits, 0), (self.value, 0.0),
        ]  # fmt: skip
        for column, blank in blanks:
            column += [blank] * len(actions)
        return range(first, len(self.action))

    def extend(self, action: A) -> None:
        """One more step of a walk that never turns back."""
        (edge,) = self.add(self.target[self.chosen[-1]] if self.chosen else ROOT, [action])
        self.follow(edge)
        self.note_iteration([edge])
        self.chosen = [*self.chosen, edge]
        self.focus = Focus("propose", "node", self.target[edge])

    def now(self) -> tuple[int, int]:
        return len(self.iterations) + 1, self.expanded


class Snapshot:
    """A recorded graph as JSON values. Past its limit, it keeps the chosen and the earliest."""

    def __init__(self, graph: RecordedGraph[Any, Any]) -> None:
        self.graph, most = graph, graph.most_edges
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
        for edge in graph.tried:
            if (node := graph.target[edge]) >= 0:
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
        tried = graph.tried.get(edge) or graph.now()
        shown["listed"] = graph.listed.get(source, tried)[self._clock]
        if target != UNTRIED:
            shown["tried"] = tried[self._clock]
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
        graph, nodes, edges = self.graph, self.node_at, self.edge_at
        return [
            {**one, "node": nodes[one["node"]], "path": [edges[edge] for edge in one["path"]]}
            for one in graph.iterations
        ] or [{"node": nodes[node], "path": [], "values": []} for node in graph.listed]
