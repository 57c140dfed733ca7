"""Breadth-first search, A*, beam search and depth-first search."""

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
    """At each depth, keep the `width` new states whose edges have the most merit.

    On the true rules any goal ends the search. A predicted one must outrank all that goes on.
    """
    if graph.is_goal[ROOT]:
        return Ending([])
    layer, kept, limit = [ROOT], {ROOT}, ""
    finished: list[tuple[float, int]] = []
    for _ in range(max_depth):
        edges = [edge for node in layer for edge in graph.edges(node)]
        layer, room = [], width
        for worth, edge in _by_merit(edges, merit):
            if room == 0:
                limit = f"a beam of width {width} lost the way"
                break
            child = graph.follow(edge)
            if child != NOWHERE and child not in kept:
                graph.reparent(edge)
                kept.add(child)
                room -= 1
                if not graph.is_goal[child]:
                    layer.append(child)
                    continue
                finished.append((worth, child))
                if graph.world.exact or not layer:
                    layer = []
                    break
        if not layer:
            break
    if finished:
        return Ending(graph.path_to(max(finished, key=lambda pair: pair[0])[1]))
    return Ending(None, depth_limit(max_depth) if layer else limit)


def depth_first(
    graph: Graph[S, A],
    merit: Callable[[Sequence[int]], Sequence[float]],
    *,
    prune_below: float,
    max_depth: int,
    max_expanded: int,
) -> Ending:
    """Try each state's edges by merit. All but the best are dropped if they fall short."""
    if graph.is_goal[ROOT]:
        return Ending([])
    waiting: list[int] = []
    node, limit = ROOT, ""
    while True:
        if graph.depth[node] >= max_depth:
            limit = depth_limit(max_depth)
        elif graph.out[node] is None and graph.expanded >= max_expanded:
            return Ending(None, f"the limit of {max_expanded:,} expanded states was reached")
        else:
            ranked = _by_merit(graph.edges(node), merit)
            kept = ranked[:1] + [pair for pair in ranked[1:] if pair[0] >= prune_below]
            limit = "all promising steps were tried" if len(kept) < len(ranked) else limit
            waiting += [edge for _, edge in reversed(kept)]
        while True:
            if not waiting:
                return Ending(None, limit)
            node = graph.follow(edge := waiting.pop())
            if node != NOWHERE and (
                graph.parent[node] == edge
                or graph.depth[graph.source[edge]] + 1 < graph.depth[node]
            ):
                break
        graph.reparent(edge)
        if graph.is_goal[node]:
            return Ending(graph.path_to(node))


def _by_merit(
    edges: Sequence[int], merit: Callable[[Sequence[int]], Sequence[float]]
) -> list[tuple[float, int]]:
    return sorted(zip(merit(edges), edges, strict=True), key=lambda pair: -pair[0])
