"""Symmetries, dead ends and the incomplete searches, against a slow, obvious planner."""

from functools import cache
from itertools import count, islice, pairwise, product
from random import Random

import computed
import naive
import pytest
from adl import adl_texts
from naive import tool, tool_task

import foreplan as fp
from foreplan.strips import scope
from foreplan.strips.check import check
from foreplan.strips.ground import GroundTask
from foreplan.strips.kernels import entry, greedy
from foreplan.strips.planner import UNLIMITED, find_plan
from foreplan.strips.symmetry import interchangeable
from foreplan.tasks.blocksworld.problems import random_problem


def symmetric_problem(seed):
    """Random rules over three objects that start alike. The goal treats two or all alike."""
    random, arities = Random(seed), {"p": 0, "q": 1, "r": 1, "s": 2}

    def literal(terms, denied=0.3):
        name = random.choice("pqqrrss")
        atom = f"({' '.join([name, *random.choices(terms, k=arities[name])])})"
        return f"(not {atom})" if random.random() < denied else atom

    def literals(terms, least, most, denied):
        return " ".join(literal(terms, denied) for _ in range(random.randint(least, most)))

    actions = []
    for number in range(random.randint(3, 5)):
        terms = ["?x", "?y"][: random.randint(1, 2)]
        apart = "(not (= ?x ?y))" if terms[1:] and random.random() < 0.6 else ""
        spread = f"(forall (?z) (when {literal(['?x', '?z'])} {literal(['?x', '?z'])}))"
        actions.append(
            f"(:action a{number} :parameters ({' '.join(terms)})"
            f" :precondition (and {apart} {literals(terms, 1, 2, 0.5)})"
            f" :effect (and {literals(terms, 2, 3, 0.35)} {spread * (random.random() < 0.2)}"
            f" (increase (total-cost) {random.randint(0, 3)})))"
        )

    def closed(pattern, names):
        pairs = [(x, y) for x, y in product(names, repeat=2) if x != y]
        return " ".join(pattern.replace("?x", x).replace("?y", y) for x, y in pairs)

    init = closed(literals(["?x"], 0, 2, 0), "abc")
    goal = closed(literals(["?x", "?y"], 1, 2, 0.2), random.choice(["ab", "abc"]))
    some = f"(exists (?x ?y) (and {literals(['?x', '?y'], 2, 3, 0.3)}))" * (seed % 3 == 0)
    return fp.parse_problem(
        "(define (domain d) (:functions (total-cost))"
        f" (:predicates (p) (q ?a) (r ?a) (s ?a ?b)) {' '.join(actions)})",
        f"(define (problem t) (:objects a b c) (:init {init}) (:goal (and {goal} {some}))"
        " (:metric minimize (total-cost)))",
    )


@cache
def symmetric_problems():
    return list(islice(filter(interchangeable, map(symmetric_problem, count())), 200))


@cache
def least_costs():
    return [naive.least_cost(problem) for problem in symmetric_problems()]


@pytest.mark.parametrize("from_the_goal", [False, True])
def test_with_interchangeable_objects_least_cost_equals_a_naive_searchs(monkeypatch, from_the_goal):
    if from_the_goal:
        monkeypatch.setattr(scope, "_lead", lambda problem: float("inf"))
    costs = least_costs()
    assert 40 < costs.count(None) < 160
    for problem, cost in zip(symmetric_problems(), costs, strict=True):
        result = fp.solve(problem, optimal=True)
        assert (result.status, result.cost) == ("unsolvable" if cost is None else "solved", cost)


def test_interpreted_kernels_agree_on_symmetries_and_stay_inside_their_block():
    for problem in symmetric_problems()[:60]:
        naive.assert_kernels_agree(GroundTask(problem), proof_work=200_000)


def seating(guests, chairs, init="", rule="", more=""):
    people, seats = [f"g{n}" for n in range(guests)], [f"c{n}" for n in range(chairs)]
    return fp.parse_problem(
        "(define (domain d) (:types guest chair) (:constants g0 - guest)"
        " (:predicates (seated ?g) (taken ?c) (soft ?c)) (:functions (price ?c) (total-cost))"
        f" (:action sit :parameters (?g - guest ?c - chair) "
        f" :precondition (and (not (taken ?c)) {rule}) :effect (and (seated ?g) (taken ?c))))",
        f"(define (problem t) (:objects {' '.join(people[1:])} - guest {' '.join(seats)} - chair)"
        f" (:init {init}) (:goal (and {' '.join(f'(seated {name})' for name in people)} {more})))",
    )


@pytest.mark.parametrize(
    ("changes", "classes"),
    [
        ({}, ["g0 g1 g2", "c0 c1 c2"]),
        ({"init": "(soft c1)"}, ["g0 g1 g2", "c0 c2"]),
        ({"init": "(= (price c0) 2) (= (price c1) 1) (= (price c2) 1)"}, ["g0 g1 g2", "c1 c2"]),
        ({"rule": "(or (seated g0) (soft ?c))"}, ["g1 g2", "c0 c1 c2"]),
        ({"more": "(not (taken c0)) (taken c1)"}, ["g0 g1 g2"]),
        ({"more": "(or (taken c0) (soft c0))"}, ["g0 g1 g2", "c1 c2"]),
    ],
)
def test_objects_are_interchangeable_only_if_nothing_tells_them_apart(changes, classes):
    assert [" ".join(names) for names in interchangeable(seating(3, 3, **changes))] == classes


def test_a_value_of_one_is_not_mistaken_for_a_goal_of_the_same_name():
    problem = fp.parse_problem(
        "(define (domain d) (:predicates (p ?x) (q ?x)) (:functions (p ?x))"
        " (:action prepare :parameters (?x) :effect (q ?x))"
        " (:action make :parameters (?x) :precondition (q ?x) :effect (p ?x)))",
        "(define (problem t) (:objects b a) (:init (= (p a) 1)) (:goal (p b)))",
    )
    assert fp.solve(problem).plan == ["(prepare b)", "(make b)"]


def test_one_guest_too_many_is_proved_without_trying_every_seating():
    result = fp.solve(seating(31, 30), time_limit=60)
    assert result.status == "unsolvable"
    assert result.expanded < 5_000


def test_steps_that_wall_in_a_goal_are_never_tried():
    # Tiles can be painted from either side, and nobody steps on paint. The way out is on the left.
    tools = []
    for here, there in [*pairwise(range(40)), *pairwise(range(39, -1, -1))]:
        tools.append(
            tool(
                f"go {here} {there}",
                [f"at {here}", f"dry {there}"],
                [f"at {there}", f"dry {here}"],
                [f"at {here}", f"dry {there}"],
            )
        )
        tools.append(
            tool(
                f"paint {here} {there}",
                [f"at {here}", f"dry {there}"],
                [f"painted {there}"],
                [f"dry {there}"],
            )
        )
    start, goal = [f"dry {n}" for n in range(1, 40)], [f"painted {n}" for n in range(1, 40)]
    outcome = find_plan(GroundTask(tool_task(["at 0", *start], goal, *tools)), proof_work=0)
    assert len(outcome.plan) == 38 + 38 + 39
    assert outcome.expanded < 2 * len(outcome.plan)


def every_kind():
    yield from symmetric_problems()[:80]
    yield from (fp.parse_problem(*adl_texts(seed)) for seed in range(40))
    for seed in range(30):
        yield computed.computed_problem(seed, numeric=seed % 3 > 0, derived=seed % 3 < 2)[1]


@pytest.mark.parametrize(
    ("module", "setting", "value"), [(entry, "_HEAD_START", 0), (greedy, "_LONG", 1)]
)
def test_width_search_and_lookahead_find_real_plans_and_prove_nothing_false(
    monkeypatch, module, setting, value
):
    # Small tasks reach this code only if its threshold is lowered, which machine code does not see.
    monkeypatch.setattr(module, setting, value)
    for problem in every_kind():
        task = GroundTask(problem)
        outcome = find_plan(task, proof_work=0, interpreted=True)
        assert (outcome.plan is None) == (find_plan(task, proof_work=0).plan is None)
        assert outcome.plan is None or check(problem, map(task.step, outcome.plan))
        starved = find_plan(task, proof_work=0, memory=0, interpreted=True)
        assert starved.out_of_memory or (starved.plan is None) == (outcome.plan is None)


def test_a_plan_of_ten_thousand_steps_is_found_in_few_states():
    tools, jobs = [], range(5000)
    for job in jobs:
        tools.append(tool(f"start {job}", ["idle"], [f"running {job}"], ["idle"]))
        tools.append(
            tool(f"end {job}", [f"running {job}"], [f"done {job}", "idle"], [f"running {job}"])
        )
    result = fp.solve(tool_task(["idle"], [f"done {job}" for job in jobs], *tools))
    assert (len(result.plan), result.verified) == (10_000, True)
    assert result.expanded < 100


@pytest.mark.parametrize("seed", range(20))
def test_a_star_is_as_exact_with_too_little_memory_to_keep_landmarks(seed):
    task = GroundTask(random_problem(Random(seed), 6))
    best = find_plan(task, proof_work=UNLIMITED)
    outcomes = [find_plan(task, proof_work=UNLIMITED, memory=1 << bits) for bits in range(12, 20)]
    assert {len(outcome.plan) for outcome in outcomes if outcome.proved} == {len(best.plan)}
