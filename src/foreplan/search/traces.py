"""From the finished traces of a tree search to one answer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import fmean
from typing import Any, TypeVar

from foreplan.search.mcts import TreeSearch

H = TypeVar("H", bound=Hashable)
Path = list[int]


def best_trace(search: TreeSearch[Any, Any]) -> Path | None:
    """The finished path with the best mean reward."""
    return max(search.traces(), key=search.rewards.mean, default=None)


def best_iteration(search: TreeSearch[Any, Any]) -> Path | None:
    """The finished iteration with the best mean. It differs from that only where states merge."""
    graph = search.graph
    finished = [path for path in search.iterations if graph.is_goal[graph.target[path[-1]]]]
    return max(finished, key=search.rewards.mean, default=best_trace(search))


def most_visited(search: TreeSearch[Any, Any]) -> Path | None:
    """From the root, the most visited edge that has a finished path below it; then the best."""
    graph = search.graph

    def trail(path: Path) -> list[tuple[int, float, int]]:
        return [(graph.visits[edge], graph.value[edge], -edge) for edge in path]

    return max(search.traces(), key=trail, default=None)


PICKS: Mapping[str, Callable[[TreeSearch[Any, Any]], Path | None]] = {
    "best": best_trace,
    "iteration": best_iteration,
    "visits": most_visited,
}


def aggregate(traces: Sequence[tuple[Path, H]], reward: Mapping[int, float]) -> dict[H, float]:
    """RAP-Aggregation: a step adds its reward to each answer below it, over that answer's depth."""
    depths: defaultdict[tuple[int, H], list[int]] = defaultdict(list)
    for path, answer in traces:
        for edge in path:
            depths[edge, answer].append(len(path))
    weight: defaultdict[H, float] = defaultdict(float)
    for (edge, answer), below in depths.items():
        weight[answer] += reward[edge] / fmean(below)
    return dict(weight)
