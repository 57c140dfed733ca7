"""Graph-augmented tree search (Williams and Nowicki, 2026), and the paper's greedy oracle."""

from collections import Counter
from dataclasses import replace
from random import Random
from typing import TYPE_CHECKING, Any

from foreplan.core.errors import InputError
from foreplan.core.notices import notify
from foreplan.core.result import Result, out_of_budget
from foreplan.core.words import listed
from foreplan.core.world import LAYERS
from foreplan.domain.rules import beyond_facts, plain_number, written
from foreplan.methods.registry import LAYER_OPTIONS
from foreplan.methods.run import Run
from foreplan.methods.subject import RuleSubject
from foreplan.search.graph import Ending
from foreplan.search.ucb import StepwiseSearch
from foreplan.strips.check import step_cost
from foreplan.strips.planner import Outcome
from foreplan.worlds.routes import Routes
from foreplan.worlds.rules import RulesWorld

if TYPE_CHECKING:
    from foreplan.knowledge.layers import Layers

DISTANCE_WORK = 20_000_000


class _Walk:
    """The search on one account of the world."""

    def __init__(self, run: Run, world: RulesWorld, budget: int) -> None:
        options = run.options
        self.routes = Routes(world, options.get("distance_work", DISTANCE_WORK), run.deadline)
        # Without a way from the start no pick has anything to go by, so this has no work limit.
        self.first: Outcome = self.routes.search(world.start())
        self.search = StepwiseSearch(
            run.new_graph(world),
            self.routes,
            budget=budget,
            exploration=options.get("exploration", 1.0),
            penalty=options.get("penalty", 1.0),
            unit_cost=self.routes.unit_cost,
            promising_first=options.get("order") != "listed",
        )
        self.ending = (
            Ending(None) if self.first.plan is None else self.search.run(options.get("max_depth"))
        )

    def reported(self, result: Result) -> Result:
        graph, routes = self.search.graph, self.routes
        answered = Counter(layer for layer in graph.layer if layer in LAYERS)
        details: dict[str, Any] = {
            "hit_rates": {name: answered[name] / max(answered.total(), 1) for name in LAYERS},
            "picks": self.search.picks,
            "dead_ends": len(self.search.dead_ends),
            "distance_searches": routes.searches,
            "distance_searches_out_of_budget": routes.gave_up,
            "distance_expanded": routes.expanded,
        }
        if result:
            details["steps"] = [
                {"step": step, "layer": graph.layer[edge], "confidence": graph.confidence[edge]}
                | routes.world.caveats(graph.action[edge])
                for step, edge in zip(result.plan, self.ending.path or (), strict=True)
            ]
        return replace(result, details=result.details | details)


def gats(run: Run) -> Result:
    subject, options = _with_rules(run), run.options
    budget = options.get("iterations", 10)
    if subject.lacks_rules or options.keys() & set(LAYER_OPTIONS.split()):
        if feature := beyond_facts(subject.task.problem):
            raise InputError(
                f"logs and drafts cannot hold {feature}: give every tool its rules, and leave out "
                "the options of the layers."
            )
        from foreplan.knowledge.layers import Layers
        from foreplan.tasks.tools.walks import past_runs

        past = past_runs(subject.world, options.get("past_runs", 0), Random(run.seed))
        layers = Layers(subject.task.problem, options, run.model, past)
        if subject.lacks_rules or "rules" not in layers.on or options.get("propose"):
            return _on_layers(run, subject, layers, budget)
        notify("Every tool has declared rules, so the other layers are not asked.")
    return _on_rules(run, subject, budget, "GATS")


def greedy(run: Run) -> Result:
    """Look at every action's true distance, and take the best."""
    subject = _with_rules(run)
    return _on_rules(run, subject, len(subject.task), "the greedy oracle")


def _with_rules(run: Run) -> RuleSubject:
    if not isinstance(run.subject, RuleSubject):
        raise InputError("this method needs rules: give it PDDL or a tool task.")
    return run.subject


def _on_rules(run: Run, subject: RuleSubject, budget: int, name: str) -> Result:
    walk = _Walk(run, subject.world, budget)
    if walk.first.plan is None:
        return run.no_plan(subject, walk.first)
    costs = subject.task.costs
    cost = sum(costs[walk.search.graph.action[edge]] for edge in walk.ending.path or ())
    optimal = walk.first.proved and cost == sum(costs[operator] for operator in walk.first.plan)
    optimal &= subject.task.costs_are_metric and not subject.task.costs_are_rounded
    how = f"found by {name}; {'' if optimal else 'not '}proved the cheapest"
    return walk.reported(run.conclude(walk.ending, how, optimal=optimal))


def _on_layers(run: Run, subject: RuleSubject, layers: "Layers", budget: int) -> Result:
    from foreplan.knowledge.stages import GATS, attempts
    from foreplan.worlds.layered import LayeredWorld

    problem, penalty = subject.task.problem, run.options.get("penalty", 1.0)
    predictor = layers.predict if layers.per_state else None
    for attempt in attempts(GATS, layers):
        world = LayeredWorld(problem, attempt.hypotheses, penalty, run.deadline, predictor)
        walk = _Walk(run, world, budget)
        if walk.first.plan is None and not walk.first.proved:
            return walk.reported(out_of_budget(run.limit(walk.first)))
        if walk.ending.limit:
            return walk.reported(out_of_budget(walk.ending.limit))
        if walk.ending.path is not None:
            break
    else:
        gaps = list(layers.gaps())
        reason = "no plan on what is known of the tools" + (f": {listed(gaps, 5)}" if gaps else "")
        if layers.strangers:
            reason += f". The logs also have {listed(layers.strangers, 5)}, which no tool is named"
        return walk.reported(Result("not_found", reason))

    steps = [world.call(walk.search.graph.action[edge]) for edge in walk.ending.path]
    tools = problem.domain.actions
    names = dict.fromkeys(name for name, *_ in steps)
    guessed = [name for name in names if name not in tools or not tools[name].has_rules]
    if not guessed:
        return walk.reported(subject.checked(steps, "found by GATS; not proved the cheapest"))
    cost = plain_number(sum(step_cost(problem, step) if step[0] in tools else 1 for step in steps))
    how = f"predicted by GATS, not verified: no rules are declared for {listed(guessed, 5)}"
    proposed = {
        n: t.description
        for n, t in layers.knowledge.proposed.items()
        if n in guessed and n not in tools
    }
    details = {"proposed_tools": proposed} if proposed else {}
    return walk.reported(
        Result("solved", how, list(map(written, steps)), cost, details=details, actions=steps)
    )
