"""Reasoning via planning (Hao et al., 2023), on planning problems."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foreplan.core.errors import InputError
from foreplan.core.result import Result
from foreplan.core.world import World
from foreplan.methods.classic import BEAM_WIDTH
from foreplan.methods.options import REWARDS, default
from foreplan.methods.run import Run
from foreplan.methods.subject import RuleSubject
from foreplan.search import classic
from foreplan.search.graph import Ending
from foreplan.search.mcts import TreeSearch
from foreplan.search.rewards import EdgeRewards
from foreplan.tasks.planning.guide import PlanGuide
from foreplan.worlds.prompted import PromptedWorld

MAX_DEPTH = 20


def rap(run: Run) -> Result:
    options, rewards = run.options, _rewards(run, "rap")
    search = TreeSearch(
        rewards,
        max_depth=default(options.max_depth, MAX_DEPTH),
        exploration=default(options.exploration, 1.0),
        seed=run.seed,
        # On the true rules a goal is certain, and only a shorter way is worth more calls.
        only_shorter=rewards.graph.world.exact,
    )
    limit = search.run(default(options.iterations, 10))
    traces = search.traces()
    if rewards.graph.world.exact:
        best = min(traces, key=lambda path: sum(map(rewards.graph.cost, path)), default=None)
    else:
        best = max(traces, key=rewards.mean, default=None)
    result = run.conclude(Ending(best, limit), "found by RAP; not proved the cheapest")
    return replace(result, details=result.details | {"iterations": len(search.iterations)})


def guided_beam(run: Run) -> Result:
    """Beam search that ranks paths by RAP's rewards."""
    rewards = _rewards(run, "beam")
    graph = rewards.graph

    def merit(edges: Sequence[int]) -> list[float]:
        for node in dict.fromkeys(graph.source[edge] for edge in edges):
            rewards.edges(node)
        for edge in edges if graph.world.exact else ():  # True outcomes are free to know.
            rewards.follow(edge)
        return [rewards.mean([*graph.path_to(graph.source[edge]), edge]) for edge in edges]

    width = default(run.options.width, BEAM_WIDTH)
    ending = classic.beam(
        graph, merit, width=width, max_depth=default(run.options.max_depth, MAX_DEPTH)
    )
    return run.conclude(ending, "found by beam search; not proved the cheapest")


def _rewards(run: Run, method: str) -> EdgeRewards[Any, Any]:
    model, subject = run.model(method), run.subject
    weights = run.options.weights(dict.fromkeys(REWARDS, 1.0))
    guide = PlanGuide(subject.wording, model, weights, subject.world.is_goal, subject.progress)
    return EdgeRewards(run.new_graph(_world(run, method)), guide, weights)


def _world(run: Run, method: str) -> World[Any, Any]:
    subject, options, model = run.subject, run.options, run.model(method)
    if options.world != "model":
        if options.samples is not None or options.temperature is not None:
            raise InputError('samples and temperature are for the world "model" alone.')
        return subject.world
    if not isinstance(subject, RuleSubject):
        raise InputError('the world "model" needs facts to predict: give it PDDL or a tool task.')
    if model.is_control:
        raise InputError(f'"{model.name}" cannot predict states: use it with the world "rules".')
    samples, temperature = default(options.samples, 3), default(options.temperature, 0.5)
    return PromptedWorld(
        subject.world, subject.wording, model, samples=samples, temperature=temperature
    )
