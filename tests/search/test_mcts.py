import math

import naive
import pytest
from drawn import searched
from hypothesis import given, settings

import foreplan as fp
from foreplan.search.mcts import uct
from foreplan.search.rewards import combined

TREE = {
    "root": {"a": (0.6, 0.8), "b": (0.5, 0.2)},
    "a": {"goal1": (0.9, 0.4), "goal2": (0.3, 1.0), "goal3": (0.1, 0.1)},
    "b": {"goal4": (0.5, 0.6)},
}


def test_uct_is_the_papers_formula():
    assert uct(0.5, 2, 8, 1.5) == pytest.approx(0.5 + 1.5 * math.sqrt(math.log(8) / 2))
    assert uct(0.5, 0, 0, 1.0) == 0.5


def test_two_rewards_combine_as_in_the_paper():
    assert combined({"x": 0.25, "y": 0.64}, {"x": 1, "y": 1}) == pytest.approx(0.4)
    assert combined({"x": 0.25, "y": 0.64}, {"x": 3, "y": 1}) == pytest.approx(
        0.25**0.75 * 0.64**0.25
    )
    assert combined({"x": 0.25, "y": 0.0}, {"x": 1, "y": 0}) == 0.25


def test_selection_and_backup_on_a_tree_worked_by_hand():
    # 1: the best cheap rewards. Q(a) = (0.8 + 0.4) / 2 = 0.6.
    # 2: ln 1 = 0, so a's 0.6 beats b's 0.5. Q(a) = max(0.6, (0.8 + 1) / 2) = 0.9.
    # 3: a has 0.9 + sqrt(ln 2 / 2) = 1.49, and b has 0.5 + sqrt(ln 2) = 1.33.
    search = searched(TREE, 10)
    assert search.paths == [["a", "goal1"], ["a", "goal2"], ["a", "goal3"], ["b", "goal4"]]
    assert search.graph.value[:2] == pytest.approx([0.9, 0.4])
    assert search.graph.visits[:2] == [3, 1]
    assert search.limit == ""


def test_more_exploration_turns_to_the_other_branch_sooner():
    # 3: a has 0.9 + 2 * 0.589 = 2.08, and b has 0.5 + 2 * 0.833 = 2.17.
    assert searched(TREE, 3, exploration=2).paths[2] == ["b", "goal4"]


def test_a_child_is_predicted_only_when_it_is_visited():
    search = searched(TREE, 1)
    assert search.graph.world.predicted == ["a", "goal1"]
    assert search.limit == "1 iteration ran out"


def test_an_unusable_prediction_costs_one_branch_and_no_iteration():
    assert searched({"root": {"junk": (0.9, 0), "goal": (0.1, 1)}}, 1).paths == [["goal"]]


def test_a_shorter_way_opens_a_state_that_the_depth_limit_had_cut():
    arrows = {
        "root": {"detour": (0.9, 0.9), "hub": (0.1, 0.1)},
        "detour": {"hub": (1, 1)},
        "hub": {"goal": (1, 1)},
    }
    assert searched(arrows, 5, max_depth=2).paths == [["detour", "hub"], ["hub", "goal"]]


@settings(max_examples=300)
@given(naive.problems)
def test_given_enough_iterations_it_finds_a_shortest_plan_or_proves_there_is_none(problem):
    shortest = fp.solve(problem, "bfs")
    depth = len(shortest.plan) if shortest else 10_000
    result = fp.solve(problem, "rap", model="uniform", iterations=100_000, max_depth=depth)
    assert (result.status, len(result.plan)) == (shortest.status, len(shortest.plan))
    assert bool(result) == (naive.least_cost(problem) is not None)
