"""Tree of Thoughts (Yao et al., 2023), and beam search on RAP's rewards."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from foreplan.core.answer import Answer
from foreplan.core.result import Result
from foreplan.methods.classic import BEAM_WIDTH
from foreplan.methods.guided import MAX_DEPTH, QuestionTree, plan_rewards
from foreplan.methods.options import REWARDS, Options
from foreplan.methods.run import Run
from foreplan.search.classic import beam, depth_first
from foreplan.search.graph import Ending
from foreplan.search.rewards import EdgeRewards

if TYPE_CHECKING:
    from foreplan.methods.ask import Asking

Search = Callable[[EdgeRewards[Any, Any], Options, int], Ending]

# A thought is worth what the model says of it, and nothing else.
_VALUE = {"self_evaluation": 1.0}
_HOPELESS = 0.3


def _in_breadth(rewards: EdgeRewards[Any, Any], options: Options, max_depth: int) -> Ending:
    graph = rewards.graph

    def merit(edges: Sequence[int]) -> list[float]:
        _judge(rewards, edges)
        return [rewards.mean([*graph.path_to(graph.source[edge]), edge]) for edge in edges]

    return beam(graph, merit, width=options.get("width", BEAM_WIDTH), max_depth=max_depth)


def _in_depth(rewards: EdgeRewards[Any, Any], options: Options, max_depth: int) -> Ending:
    """It may expand as many states as that many iterations of RAP could."""
    return depth_first(
        rewards.graph,
        partial(_judge, rewards),
        prune_below=_HOPELESS,
        max_depth=max_depth,
        max_expanded=options.get("iterations", 10) * max_depth,
    )


def _judge(rewards: EdgeRewards[Any, Any], edges: Sequence[int]) -> list[float]:
    graph = rewards.graph
    for node in dict.fromkeys(graph.source[edge] for edge in edges):
        rewards.edges(node)
    if graph.world.exact and rewards.weights["heuristic"]:  # True outcomes are free to know.
        for edge in edges:
            rewards.follow(edge)
    return [rewards.total[edge] for edge in edges]


def _plan(search: Search, name: str, weights: dict[str, float], run: Run) -> Result:
    ending = search(
        plan_rewards(run, weights), run.options, run.options.get("max_depth", MAX_DEPTH)
    )
    return run.conclude(ending, f"found by {name}; not proved the cheapest")


def _answer(search: Search, asking: "Asking") -> Answer:
    tree = QuestionTree(asking, samples=1, weights=_VALUE)
    path, _ = search(tree.rewards, asking.call.options, max(tree.settings.max_depth, 1))
    return tree.conclude(path, {tree.answer_at(path): 1} if path else {}, "")


guided_beam = partial(_plan, _in_breadth, "beam search", dict.fromkeys(REWARDS, 1.0))
plan_in_breadth = partial(_plan, _in_breadth, "Tree of Thoughts", _VALUE)
plan_in_depth = partial(_plan, _in_depth, "Tree of Thoughts", _VALUE)
answer_in_breadth = partial(_answer, _in_breadth)
answer_in_depth = partial(_answer, _in_depth)
