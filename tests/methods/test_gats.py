import math

import naive
import pytest
from hypothesis import given, settings
from naive import tool, tool_task
from samples import ferry, sussman

import foreplan as fp
from foreplan.search.graph import Graph
from foreplan.search.ucb import Route, StepwiseSearch, pick_value, state_value, ucb1
from foreplan.strips.ground import GroundTask
from foreplan.worlds.rules import RulesWorld

TRAP = tool_task(
    ["start"],
    ["goal"],
    tool("trap", ["start"], ["stuck"], ["start"]),
    tool("slow", ["start"], ["far"], ["start"]),
    tool("on", ["far"], ["near"], ["far"]),
    tool("quick", ["start"], ["near"], ["start"]),
    tool("finish", ["near"], ["goal"]),
)


def test_the_papers_formulas():
    assert ucb1(5.0, 2, 8, 0.5) == pytest.approx(5 + 0.5 * math.sqrt(math.log(8)))
    assert (state_value(0), state_value(4), state_value(math.inf)) == (10, 2, 0)
    assert pick_value(5.0, 0.8, 1.0) == pytest.approx(3.8)


def test_picks_are_counted_and_dead_ends_marked():
    result = fp.solve(TRAP, "gats", iterations=7)
    assert result.plan == ["(quick)", "(finish)"]
    assert (result.details["picks"], result.details["dead_ends"]) == (14, 1)


def test_with_one_pick_the_most_promising_action_is_tried_first():
    assert fp.solve(ferry(), "gats", iterations=1).cost == 15


def test_with_no_distances_it_backs_out_of_dead_ends_and_keeps_its_graph():
    world = RulesWorld(GroundTask(TRAP))
    search = StepwiseSearch(Graph(world), lambda state: Route(None), budget=1)
    path = search.run().path
    assert [world.task.step(search.graph.action[edge])[0] for edge in path] == [
        "slow",
        "on",
        "finish",
    ]
    expanded = search.graph.expanded
    assert search.run().path == path
    assert search.graph.expanded == expanded


def test_a_distance_out_of_budget_is_reported_and_is_no_dead_end():
    result = fp.solve(sussman(), "gats", distance_work=1)
    assert (result.cost, result.details["dead_ends"]) == (6, 0)
    assert result.details["distance_searches_out_of_budget"] > 0


def test_too_few_steps_is_budget_not_unsolvable():
    assert fp.solve(sussman(), "gats", max_depth=5).status == "budget"


@settings(max_examples=300)
@given(naive.problems)
def test_it_finds_the_least_cost(problem):
    least = naive.least_cost(problem)
    assert fp.solve(problem, "gats").cost == (least if least is None else float(least))


def test_in_the_listed_order_one_pick_takes_the_first_step_that_leads_on():
    assert fp.solve(TRAP, "gats", iterations=1, order="listed").plan[0] == "(slow)"
    assert fp.solve(TRAP, "greedy").plan[0] == "(quick)"
