"""Slow, obvious versions of the fast paths, and random problems to compare them on."""

import heapq
import json
from itertools import count, product

from hypothesis import strategies as st

import foreplan as fp
from foreplan.domain.rules import Effect, Literal
from foreplan.domain.terms import bound
from foreplan.strips.check import step_cost
from foreplan.strips.planner import find_plan


def bindings(problem, variables, outer):
    for values in product(*[problem.members(kind) for _, kind in variables]):
        yield outer | dict(zip(dict(variables), values, strict=True))


def holds(conditions, state, binding, problem=None):
    def true(condition, binding):
        if isinstance(condition, Literal):
            atom = bound(condition.atom, binding)
            return (atom[1] == atom[2] if atom[0] == "=" else atom in state) == condition.holds
        word, parts, variables = condition
        if word == "imply":
            return not true(parts[0], binding) or true(parts[1], binding)
        values = (true(p, case) for case in bindings(problem, variables, binding) for p in parts)
        return (any if word in ("or", "exists") else all)(values) != (word == "not")

    return all(true(condition, binding) for condition in conditions)


def at_goal(problem, state):
    return holds(problem.goal + problem.goal_formulas, state, {}, problem)


def successors(problem, state):
    for action in problem.domain.actions.values():
        for binding in bindings(problem, action.parameters, {}):
            if holds(action.precondition + action.formulas, state, binding, problem):
                changes = [
                    (bound(atom, case), add)
                    for variables, when, some, _ in [
                        Effect((), (), action.effect),
                        *action.conditional,
                    ]
                    for case in bindings(problem, variables, binding)
                    if holds(when, state, case, problem)
                    for atom, add in some
                ]
                gone = {atom for atom, add in changes if not add}
                made = {atom for atom, add in changes if add}
                yield (action.name, *binding.values()), state - gone | made


def least_cost(problem):
    """By Dijkstra's method over the product of all objects. None if there is no plan."""
    tick = count()
    waiting, done = [(0, next(tick), frozenset(problem.init))], set()
    while waiting:
        cost, _, state = heapq.heappop(waiting)
        if at_goal(problem, state):
            return cost
        if state not in done:
            done.add(state)
            for step, after in successors(problem, state):
                heapq.heappush(waiting, (cost + step_cost(problem, step), next(tick), after))
    return None


def assert_kernels_agree(task, **limits):
    """Interpreted, a step outside the kernels' block is an IndexError, so one run has no room."""
    outcome = find_plan(task, **limits)
    assert find_plan(task, interpreted=True, **limits) == outcome
    starved = find_plan(task, memory=0, interpreted=True, **limits)
    assert starved.out_of_memory or (starved.plan is None) == (outcome.plan is None)
    if starved.proved and outcome.proved and outcome.plan and task.costs_are_metric:
        assert sum(task.costs[step] for step in starved.plan) == sum(
            task.costs[step] for step in outcome.plan
        )


def tool(name, pre=(), add=(), delete=(), cost=1):
    return {"name": name, "pre": list(pre), "add": list(add), "del": list(delete), "cost": cost}


def tool_task(init, goal, *actions):
    return fp.parse_problem(json.dumps({"init": init, "goal": goal, "actions": actions}))


@st.composite
def tool_tasks(draw):
    def facts(least, most):
        return draw(st.lists(st.sampled_from("abcdefgh"), min_size=least, max_size=most))

    costs = st.sampled_from([0, 0.1, 1, 1, 2, 7.5])
    actions = [
        tool(f"t{n}", facts(0, 2), facts(1, 2), facts(0, 3), draw(costs))
        for n in range(draw(st.integers(0, 14)))
    ]
    return tool_task(facts(0, 3), facts(1, 4), *actions)


@st.composite
def pddl_texts(draw):
    """A domain and problem with types, a constant, negation, equality and costs."""
    arities = {"p": 0, "q": 1, "r": 1, "s": 2}

    def literals(terms, least, most, *, equality=False, negation=True):
        found = []
        for _ in range(draw(st.integers(least, most))):
            name = draw(st.sampled_from([*arities, *["="] * equality]))
            arguments = [draw(st.sampled_from(terms)) for _ in range(arities.get(name, 2))]
            atom = f"({' '.join([name, *arguments])})"
            found.append(f"(not {atom})" if negation and draw(st.integers(0, 3)) == 3 else atom)
        return " ".join(found)

    actions = []
    for number in range(draw(st.integers(1, 4))):
        names = ["?x", "?y"][: draw(st.integers(0, 2))]
        kinds = st.sampled_from(["object", "big", "small", "(either big small)"])
        parameters = " ".join(f"{name} - {draw(kinds)}" for name in names)
        terms = [*names, *names, "k"]
        actions.append(
            f"(:action a{number} :parameters ({parameters})"
            f" :precondition (and {literals(terms, 0, 3, equality=True)})"
            f" :effect (and {literals(terms, 1, 3)}"
            f" (increase (total-cost) {draw(st.integers(0, 3))})))"
        )
    domain = (
        "(define (domain d) (:types big small) (:constants k - big) (:functions (total-cost))"
        f" (:predicates (p) (q ?a) (r ?a) (s ?a ?b)) {' '.join(actions)})"
    )
    problem = (
        "(define (problem t) (:domain d) (:objects m - small)"
        f" (:init {literals(['k', 'm'], 0, 5, negation=False)})"
        f" (:goal (and {literals(['k', 'm'], 1, 3, equality=True)}))"
        f" {draw(st.sampled_from(['', '(:metric minimize (total-cost))']))})"
    )
    return domain, problem


problems = tool_tasks() | pddl_texts().map(lambda texts: fp.parse_problem(*texts))
