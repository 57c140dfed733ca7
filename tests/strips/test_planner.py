import time
from itertools import product
from random import Random

import naive
import pytest
from hypothesis import given, settings
from naive import tool, tool_task
from samples import ferry, pigeons

import foreplan as fp
from foreplan.strips import joins, planner
from foreplan.strips.check import check
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import UNLIMITED, find_plan
from foreplan.tasks.blocksworld.problems import from_towers, random_problem


@settings(max_examples=600)
@given(naive.problems)
def test_least_cost_equals_a_naive_searchs(problem):
    result, expected = fp.solve(problem), naive.least_cost(problem)
    if expected is None:
        assert (result.status, result.plan, result.verified) == ("unsolvable", [], False)
        assert "goal" in result.reason
    else:
        assert (result.cost, result.optimal, result.verified) == (float(expected), True, True)


@settings(max_examples=150)
@given(naive.problems)
def test_interpreted_kernels_agree_and_stay_inside_their_block(problem):
    naive.assert_kernels_agree(GroundTask(problem))


@pytest.mark.parametrize("seed", range(4))
def test_kernels_agree_on_states_of_several_words(seed):
    task = GroundTask(random_problem(Random(seed), 9))
    outcome = find_plan(task, proof_work=100_000)
    assert outcome.plan
    assert find_plan(task, proof_work=100_000, interpreted=True) == outcome


@pytest.mark.parametrize("seed", range(30))
def test_optimal_blocksworld_equals_a_naive_searchs(seed):
    problem = random_problem(Random(seed), 4)
    assert fp.solve(problem, optimal=True).cost == naive.least_cost(problem)


def test_a_search_that_fills_its_memory_proves_nothing():
    outcome = find_plan(GroundTask(pigeons(14)), memory=200_000)
    assert (outcome.plan, outcome.proved, outcome.out_of_memory) == (None, False, True)


def test_a_full_memory_is_reported_as_budget(monkeypatch):
    monkeypatch.setitem(planner.find_plan.__kwdefaults__, "memory", 200_000)
    result = fp.solve(pigeons(14))
    assert result.status == "budget"
    assert "memory" in result.reason


@pytest.mark.parametrize("seed", range(5))
def test_an_unproved_plan_says_so_and_has_no_step_to_spare(seed):
    problem = random_problem(Random(seed), 24)
    result = fp.solve(problem)
    assert result.verified
    assert ("not proved" in result.reason) == (not result.optimal)
    for dropped in range(len(result.actions)):
        assert not check(problem, result.actions[:dropped] + result.actions[dropped + 1 :])


def test_optimal_returns_no_plan_that_it_has_not_proved():
    result = fp.solve(random_problem(Random(1), 26), optimal=True, time_limit=0.3)
    assert (result.status, result.plan, result.optimal) == ("budget", [], False)


def test_the_time_limit_stops_a_search():
    started = time.monotonic()
    result = fp.solve(pigeons(22), time_limit=0.3)
    assert result.status == "budget"
    assert "time limit" in result.reason
    assert time.monotonic() - started < 1.3


def wide_domain(objects):
    names = " ".join(f"o{n}" for n in range(objects))
    return fp.parse_problem(
        "(define (domain d) (:predicates (g) (p ?a ?b ?c ?d ?e))"
        " (:action a :parameters (?a ?b ?c ?d ?e) :effect (and (g) (p ?a ?b ?c ?d ?e))))",
        f"(define (problem t) (:objects {names}) (:init) (:goal (g)))",
    )


def test_the_time_limit_stops_grounding():
    started = time.monotonic()
    assert fp.solve(wide_domain(21), time_limit=0.2).status == "budget"
    assert time.monotonic() - started < 1.2


def test_too_many_ground_actions_are_refused(monkeypatch):
    monkeypatch.setattr(joins, "MAX_ROWS", 1000)
    with pytest.raises(fp.InputError, match="limit of 1,000 ground actions"):
        fp.solve(wide_domain(100))


def test_a_large_goal_that_contradicts_itself_is_proved_unsolvable_at_once():
    towers = ["abcdefg", "hijklmn", "opqrstu"]
    goal = [("on", "c", "h"), ("on", "a", "b"), ("on", "o", "u"), ("on", "b", "a")]
    result = fp.solve(from_towers("knot", towers, goal), time_limit=20)
    assert result.status == "unsolvable"
    assert result.reason == "the goals (on a b) and (on b a) can never hold together"


def test_fractional_costs_are_compared_exactly():
    steps = [tool("a", [], ["x"], cost=0.1), tool("b", ["x"], ["g"], cost=0.2)]
    assert fp.solve(tool_task([], ["g"], *steps, tool("c", [], ["g"], cost=0.3001))).cost == 0.3


def test_costs_too_far_apart_to_compare_are_refused():
    task = tool_task([], ["g"], tool("a", [], ["g"], cost=1e-9), tool("b", [], ["g"], cost=1e30))
    with pytest.raises(fp.InputError, match="too far apart"):
        fp.solve(task)


def test_counting_steps_finds_the_shortest_plan_not_the_cheapest():
    task = GroundTask(ferry())
    assert len(find_plan(task, proof_work=UNLIMITED).plan) == 7
    assert len(find_plan(task, proof_work=UNLIMITED, count_steps=True).plan) == 6


@pytest.mark.parametrize(("max_depth", "cost"), [(7, 15), (6, 17), (5, None)])
def test_a_depth_limit_is_honoured(max_depth, cost):
    result = fp.solve(ferry(), max_depth=max_depth)
    assert (result.cost, result.optimal) == (cost, cost == 15)
    assert result.status == ("solved" if cost else "budget")


def test_half_a_million_distant_goals_overflow_nothing():
    chain = [tool(f"t{n}", [f"s{n}"], [f"s{n + 1}"]) for n in range(4100)]
    goals = [f"g{n}" for n in range(530_000)]
    task = GroundTask(tool_task(["s0"], goals, *chain, tool("all", ["s4100"], goals)))
    outcome = find_plan(task, work=5_000_000)
    assert outcome.expanded > 0
    assert not outcome.proved


def test_a_plan_that_cannot_be_proved_the_cheapest_is_still_improved():
    tasks = [GroundTask(errands(seed)) for seed in range(5)]
    first = [find_plan(task, proof_work=0) for task in tasks]
    second = [find_plan(task) for task in tasks]
    assert not any(outcome.proved for outcome in second)
    saved = [len(a.plan) - len(b.plan) for a, b in zip(first, second, strict=True)]
    assert min(saved) >= 0 < sum(saved)


def errands(seed):
    """One van, and parcels to take between places."""
    random, places = Random(seed), [f"p{n}" for n in range(12)]
    tools = [tool(f"go {a} {b}", [a], [b], [a]) for a in places for b in places if a != b]
    for parcel, place in product(range(30), places):
        here, aboard = f"{parcel} at {place}", f"{parcel} aboard"
        tools.append(tool(f"load {here}", [place, here], [aboard], [here]))
        tools.append(tool(f"drop {here}", [place, aboard], [here], [aboard]))
    start, goal = ([f"{n} at {random.choice(places)}" for n in range(30)] for _ in range(2))
    return tool_task(["p0", *start], goal, *tools)
