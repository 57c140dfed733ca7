"""The methods that need no model: compiled search on rules, and the textbook searches."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from foreplan.core.errors import InputError
from foreplan.core.result import Result
from foreplan.core.words import counted
from foreplan.methods.run import Run
from foreplan.methods.subject import OwnSubject, RuleSubject
from foreplan.search import classic
from foreplan.search.graph import NOWHERE
from foreplan.strips.planner import SHORT_PROOF, UNLIMITED, find_plan

CHEAPEST = "the cheapest plan, proved by A*"
BEAM_WIDTH = 5
_ROUNDED = "the ratios of the costs do not fit 44 bits"


def auto(run: Run) -> Result:
    """The cheapest plan if a short search can prove one, else a good plan."""
    subject, optimal = run.subject, bool(run.options.get("optimal"))
    if isinstance(subject, RuleSubject):
        return _within_depth(run, _compiled(run, subject, optimal))
    assert isinstance(subject, OwnSubject)
    trusted = getattr(subject.problem, "admissible", False)
    if hasattr(subject.problem, "heuristic") and (trusted or not optimal):
        return astar(run)
    if subject.steps_cost_alike:
        return breadth_first(run)
    ending = classic.astar(run.new_graph(), lambda state: 0)
    return _within_depth(run, run.conclude(ending, CHEAPEST, optimal=True))


def astar(run: Run) -> Result:
    subject = run.subject
    if isinstance(subject, RuleSubject):
        return _within_depth(run, _compiled(run, subject, optimal=True))
    assert isinstance(subject, OwnSubject)
    heuristic = subject.heuristic("A*")
    trusted = bool(getattr(subject.problem, "admissible", False))
    if run.options.get("optimal") and not trusted:
        raise InputError("A* proves a plan the cheapest only if the class says admissible = True.")
    how = CHEAPEST if trusted else "found by A*; the cheapest if the heuristic never overestimates"
    ending = classic.astar(run.new_graph(), heuristic)
    return _within_depth(run, run.conclude(ending, how, optimal=trusted))


def breadth_first(run: Run) -> Result:
    ending = classic.breadth_first(run.new_graph(), run.options.get("max_depth"))
    how = "a plan with the fewest steps, by breadth-first search"
    return run.conclude(ending, how, optimal=run.subject.steps_cost_alike)


def beam(run: Run) -> Result:
    """Ranks states by the problem's heuristic."""
    heuristic = run.subject.heuristic("beam search without a model")
    graph = run.new_graph()

    def merit(edges: Sequence[int]) -> list[float]:
        children = map(graph.follow, edges)
        return [-inf if child == NOWHERE else -heuristic(graph.state[child]) for child in children]

    width, max_depth = run.options.get("width", BEAM_WIDTH), run.options.get("max_depth", 1000)
    ending = classic.beam(graph, merit, width=width, max_depth=max_depth)
    return run.conclude(ending, "found by beam search; not proved the cheapest")


def _compiled(run: Run, subject: RuleSubject, optimal: bool) -> Result:
    if subject.task.numbers and (refuted := _refuted(run, subject)) is not None:
        return refuted
    proof_work = UNLIMITED if optimal else SHORT_PROOF
    outcome = find_plan(subject.task, proof_work=proof_work, deadline=run.deadline)
    if outcome.plan is None:
        return run.no_plan(subject, outcome)
    if subject.is_part:
        share = f"{len(subject.task.problem.objects):,} of the {len(subject.problem.objects):,}"
        how = f"a plan found among {share} objects; not proved the cheapest"
        return replace(subject.replay(outcome.plan, how), expanded=outcome.expanded)
    good = "a good plan with its needless steps removed; not proved the cheapest"
    best = CHEAPEST
    if not subject.task.costs_are_metric:
        good = "a plan; not proved the best by the metric"
        best = "the best plan by the metric, proved by visiting every state"
    proved = outcome.proved and not subject.task.costs_are_rounded
    if outcome.proved and not proved:
        good = f"the cheapest plan by rounded costs; not proved the cheapest, since {_ROUNDED}"
    result = subject.replay(outcome.plan, best if proved else good, optimal=proved)
    if optimal and not proved:
        reason = f"{run.limit(outcome)} before a plan was proved the cheapest"
        if outcome.proved:
            reason = f"no plan can be proved the cheapest, since {_ROUNDED}"
        result = Result("budget", f"{reason}. One of cost {result.cost} exists")
    return replace(result, expanded=outcome.expanded)


def _refuted(run: Run, subject: RuleSubject) -> Result | None:
    """`unsolvable` if the state equation proves it. An unmet need is a plainer reason."""
    from foreplan.strips.balance import shortage

    if (reason := shortage(subject.task)) is None:
        return None
    outcome = find_plan(subject.task, work=0, deadline=run.deadline)
    if outcome.proved and outcome.plan is None:
        return run.no_plan(subject, outcome)
    return Result("unsolvable", reason)


def _within_depth(run: Run, result: Result) -> Result:
    """If the plan has too many steps, look for the one with the fewest instead."""
    subject, max_depth = run.subject, run.options.get("max_depth")
    if max_depth is None or len(result.plan) <= max_depth:
        return result
    if run.options.get("optimal") or (result.optimal and subject.steps_cost_alike):
        steps = counted(len(result.plan), "step")
        reason = f"the cheapest plan has {steps}, past the depth limit of {max_depth}"
        return Result("budget", reason, expanded=result.expanded)
    if not isinstance(subject, RuleSubject):
        return breadth_first(run)
    outcome = find_plan(subject.task, proof_work=UNLIMITED, count_steps=True, deadline=run.deadline)
    if outcome.plan is not None and len(outcome.plan) <= max_depth:
        optimal = outcome.proved and subject.steps_cost_alike
        how = CHEAPEST if optimal else "a plan within the depth limit; not proved the cheapest"
        result = subject.replay(outcome.plan, how, optimal=optimal)
    elif outcome.plan is not None and outcome.proved:
        steps = counted(len(outcome.plan), "step")
        result = Result(
            "budget", f"the shortest plan has {steps}, past the depth limit of {max_depth}"
        )
    else:
        result = Result("budget", f"{run.limit(outcome)}, with no plan within the depth limit")
    return replace(result, expanded=outcome.expanded)
