"""Reasoning via planning (Hao et al., 2023)."""

from dataclasses import replace
from typing import TYPE_CHECKING

from foreplan.core.answer import Answer
from foreplan.core.errors import InputError
from foreplan.core.result import Result
from foreplan.methods.guided import MAX_DEPTH, QuestionTree, plan_rewards
from foreplan.methods.options import REWARDS
from foreplan.methods.run import Run
from foreplan.search.graph import Ending
from foreplan.search.mcts import TreeSearch
from foreplan.search.traces import PICKS, aggregate

if TYPE_CHECKING:
    from foreplan.methods.ask import Asking


def plan(run: Run) -> Result:
    options = run.options
    if options.get("pick") == "aggregate":
        raise InputError("aggregation is a vote among answers, and a plan is not one.")
    rewards = plan_rewards(run, dict.fromkeys(REWARDS, 1.0))
    exact = rewards.graph.world.exact
    search = TreeSearch(
        rewards,
        max_depth=options.get("max_depth", MAX_DEPTH),
        exploration=options.get("exploration", 1.0),
        seed=run.seed,
        # On the true rules a goal is certain, and only a shorter way is worth more calls.
        only_shorter=exact,
    )
    limit = search.run(options.get("iterations", 10))
    if exact and "pick" not in options:
        best = min(search.traces(), key=lambda p: sum(map(rewards.graph.cost, p)), default=None)
    else:
        best = PICKS[options.get("pick", "best")](search)
    result = run.conclude(Ending(best, limit), "found by RAP; not proved the cheapest")
    return replace(result, details=result.details | {"iterations": len(search.iterations)})


def answer(asking: "Asking") -> Answer:
    tree = QuestionTree(asking)
    settings, rewards = tree.settings, tree.rewards
    search = TreeSearch(
        rewards,
        max_depth=max(settings.max_depth, 1),
        exploration=asking.call.options.get("exploration", 1.0),
        seed=asking.call.seed,
    )
    limit = search.run(settings.iterations)
    traces = [(path, tree.answer_at(path)) for path in search.traces()]
    votes = aggregate(traces, rewards.total)
    if settings.pick == "aggregate":
        best, _ = max(traces, key=lambda t: (votes[t[1]], rewards.mean(t[0])), default=(None, ""))
    else:
        best = PICKS[settings.pick](search)
    return tree.conclude(best, votes, limit if search.interrupted else "")
