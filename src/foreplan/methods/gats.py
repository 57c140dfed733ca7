"""Graph-augmented tree search (Williams and Nowicki, 2026)."""

from dataclasses import replace

from foreplan.core.errors import InputError
from foreplan.core.result import Result
from foreplan.methods.run import Run
from foreplan.methods.subject import RuleSubject
from foreplan.search.ucb import StepwiseSearch
from foreplan.worlds.routes import Routes

DISTANCE_WORK = 20_000_000


def gats(run: Run) -> Result:
    subject, options = run.subject, run.options
    if not isinstance(subject, RuleSubject):
        raise InputError('the method "gats" needs rules: give it PDDL or a tool task.')
    routes = Routes(subject.world, options.get("distance_work", DISTANCE_WORK), run.deadline)
    # Without a way from the start, no pick has anything to go by: this search has no work limit.
    first = routes.search(subject.world.start())
    if first.plan is None:
        return run.no_plan(subject, first)
    search = StepwiseSearch(
        run.new_graph(),
        routes,
        budget=options.get("iterations", 10),
        exploration=options.get("exploration", 1.0),
        unit_cost=routes.unit_cost,
    )
    ending = search.run(options.get("max_depth"))
    costs = subject.task.costs
    cost = sum(costs[search.graph.action[edge]] for edge in ending.path or ())
    optimal = first.proved and cost == sum(costs[operator] for operator in first.plan)
    how = f"found by GATS; {'' if optimal else 'not '}proved the cheapest"
    result = run.conclude(ending, how, optimal=optimal)
    details = {
        "picks": search.picks,
        "dead_ends": len(search.dead_ends),
        "distance_searches": routes.searches,
        "distance_searches_out_of_budget": routes.gave_up,
        "distance_expanded": routes.expanded,
    }
    return replace(result, details=result.details | details)
