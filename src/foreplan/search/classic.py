"""Breadth-first search, A* and beam search."""

from collections import deque
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from math import inf

from foreplan.core.world import A, S
from foreplan.search.graph import NOWHERE, ROOT, Ending, Graph, depth_limit


def breadth_first(graph: Graph[S, A], max_depth: int | None = None) -> Ending:
    """A path with the fewest steps."""
    if graph.is_goal[ROOT]:
        return Ending([])
    waiting = deque([ROOT])
    while waiting:
        node = waiting.popleft()
        if graph.depth[node] == max_depth:
            return Ending(None, depth_limit(max_depth))
        for edge in graph.edges(node):
            child = graph.follow(edge)
            if child != NOWHERE and graph.parent[child] == edge:
                if graph.is_goal[child]:
                    return Ending(graph.path_to(child))
                waiting.append(child)
    return Ending(None)


def astar(graph: Graph[S, A], heuristic: Callable[[S], float]) -> Ending:
    """A cheapest path, if the heuristic never overestimates. Ties go to the deeper node."""
    cost: dict[int, float] = {ROOT: 0}
    estimate: dict[int, float] = {}
    waiting: list[tuple[float, float, int]] = [(0, 0, ROOT)]
    while waiting:
        _, minus_cost, node = heappop(waiting)
        if -minus_cost > cost[node]:
            continue
        if graph.is_goal[node]:
            return Ending(graph.path_to(node))
        for edge in graph.edges(node):
            child = graph.follow(edge)
            if child != NOWHERE and (onward := cost[node] + graph.cost(edge)) < cost.get(
                child, inf
            ):
                cost[child] = onward
                graph.reparent(edge)
                if child not in estimate:
                    estimate[child] = heuristic(graph.state[child])
                heappush(waiting, (onward + estimate[child], -onward, child))
    return Ending(None)


def beam(
    graph: Graph[S, A],
    merit: Callable[[Sequence[int]], Sequence[float]],
    *,
    width: int,
    max_depth: int,
) -> Ending:
    """At each depth, keep the `width` new states whose edges have the most merit."""
    if graph.is_goal[ROOT]:
        return Ending([])
    layer, kept, limit = [ROOT], {ROOT}, ""
    for _ in range(max_depth):
        edges = [edge for node in layer for edge in graph.edges(node)]
        layer = []
        for _, edge in sorted(zip(merit(edges), edges, strict=True), key=lambda pair: -pair[0]):
            if len(layer) == width:
                limit = f"a beam of width {width} lost the way"
                break
            child = graph.follow(edge)
            if child != NOWHERE and child not in kept:
                graph.reparent(edge)
                if graph.is_goal[child]:
                    return Ending(graph.path_to(child))
                kept.add(child)
                layer.append(child)
        if not layer:
            return Ending(None, limit)
    return Ending(None, depth_limit(max_depth))
