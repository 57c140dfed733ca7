"""Keeping what a call of `solve` or `ask` did: its last graph, and every model call."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.model import LanguageModel, Reply, Request, Score
from foreplan.core.recording import VERSION, ModelCall, Recording, Scene
from foreplan.core.world import World
from foreplan.domain.terms import Atom
from foreplan.lm.meter import Meter
from foreplan.methods.looks import Looks
from foreplan.methods.transcript import Transcript
from foreplan.search.graph import NOWHERE, ROOT
from foreplan.search.recorded import Focus, RecordedGraph, Snapshot
from foreplan.worlds.rules import RulesWorld

MOST_EDGES = 100_000


class _Asked(NamedTuple):
    graph: object
    focus: Focus
    request: Request
    reply: Reply
    unusable: set[int]


class Recorder(Meter):
    """A meter that only holds on to things while the search runs. `finish` does the work."""

    def __init__(self, model: LanguageModel, most_edges: int, **limits: Any) -> None:
        super().__init__(model, **limits)
        self._most_edges = most_edges
        self.graph: RecordedGraph[Any, Any] | None = None
        self._asked: list[_Asked] = []

    def new_graph(
        self, world: World[Any, Any], deadline: Deadline = NEVER
    ) -> RecordedGraph[Any, Any]:
        self.graph = RecordedGraph(world, self._most_edges, deadline)
        return self.graph

    def new_walk(self, world: World[Any, Any]) -> RecordedGraph[Any, Any]:
        """For a method that asks for one step at a time, and gives each to `extend`."""
        graph = self.new_graph(world)
        graph.focus = Focus("propose", "node", ROOT)
        return graph

    def forget(self) -> None:
        self.graph, self._asked = None, []

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        replies = super().answer(requests, deadline)
        if not self.is_control:
            about = zip(self._foci(requests), requests, replies, strict=True)
            self._asked += [_Asked(self.graph, *one, set()) for one in about]
        return replies

    def unusable(self, reply: Reply, sample: int) -> None:
        super().unusable(reply, sample)
        for asked in reversed(self._asked):
            if asked.reply is reply and sample not in asked.unusable:
                return asked.unusable.add(sample)
        return None

    def _foci(self, requests: Sequence[Request]) -> list[Focus]:
        """Siblings are judged in one batch, which begins with the same question about each."""
        if self.graph is None:
            return [Focus()] * len(requests)
        focus = self.graph.focus
        edges = (self.graph.out[focus.at] or ()) if focus.purpose == "judge" else ()
        choices = {isinstance(one, Score) and one.continuations for one in requests[: len(edges)]}
        if len(requests) < len(edges) or len(choices) != 1:
            edges = ()
        own = [Focus("judge", "edge", edge) for edge in edges]
        return own + [focus] * (len(requests) - len(own))

    def lay_out(
        self, world: World[Any, Any], traces: Iterable[Iterable[Any]], chosen: int | None
    ) -> None:
        """Make a graph of traces that were found without one. The `chosen` is one's place."""
        graph = self.new_graph(world)
        below: defaultdict[int, list[int]] = defaultdict(list)
        for place, trace in enumerate(traces):
            node, path = ROOT, []
            for action in trace:
                edge = next((edge for edge in below[node] if graph.action[edge] == action), None)
                if edge is None:
                    below[node].append(edge := graph.add(node, [action])[0])
                path.append(edge)
                if (node := graph.follow(edge)) == NOWHERE:
                    break
            if path:
                graph.note_iteration(path)
            if place == chosen:
                graph.note_choice(path)

    def retrace(self, world: RulesWorld, plan: Iterable[Atom]) -> None:
        """Make a graph of a checked plan, with each state's other steps while there is room."""
        graph, node, path = self.new_graph(world), ROOT, []
        for step in plan:
            actions = world.actions(graph.state[node])
            at = next(at for at, action in enumerate(actions) if world.task.step(action) == step)
            has_room = len(graph.action) + len(actions) <= self._most_edges
            edges = graph.add(node, actions if has_room else [actions[at]])
            path.append(edges[at * has_room])
            node = graph.follow(path[-1])
        graph.note_choice(path)

    def finish(self, looks: Looks, scene: Scene) -> Recording:
        assert self.graph is not None
        kept = Snapshot(self.graph)
        nodes, transcript = kept.nodes(looks.state), Transcript()
        calls = [call for one in self._asked if (call := self._call(one, kept, transcript))]
        return {
            "version": VERSION,
            **looks.scene(nodes),
            **scene,
            "nodes": nodes,
            "edges": kept.edges(looks.action),
            "edges_left_out": kept.left_out,
            "path": [kept.edge_at[edge] for edge in self.graph.chosen],
            "iterations": kept.iterations(),
            "calls": calls,
            "lines": list(transcript.lines),
        }

    def _call(self, asked: _Asked, kept: Snapshot, transcript: Transcript) -> ModelCall | None:
        """None if what it was about is left out."""
        purpose, place, at = asked.focus if asked.graph is self.graph else Focus()
        places = kept.node_at if place == "node" else kept.edge_at
        if place and at not in places:
            return None
        call = transcript.call(purpose, asked.request, asked.reply, asked.unusable)
        if place:
            call[place] = places[at]
        return call
