import pytest
from drawn import searched

from foreplan.search.mcts import mean_outcome
from foreplan.search.traces import PICKS, aggregate

# The best single trace lies under b, and most of the visits under a.
TREE = {
    "root": {"a": (0.9, 0.8), "b": (0.1, 0.9)},
    "a": {"goal1": (0.5, 0.4), "goal2": (0.4, 0.6), "goal3": (0.3, 0.2)},
    "b": {"goal4": (0.5, 0.7)},
}


@pytest.mark.parametrize(
    ("pick", "goal"), [("best", "goal4"), ("iteration", "goal4"), ("visits", "goal2")]
)
def test_the_three_ways_to_pick_a_trace(pick, goal):
    search = searched(TREE, 10)
    assert search.graph.action[PICKS[pick](search)[-1]] == goal


def test_the_best_iteration_keeps_a_path_that_merging_has_replaced():
    arrows = {"root": {"a": (0.9, 0.9), "goal": (0.1, 0.1)}, "a": {"goal": (0.9, 0.9)}}
    search = searched(arrows, 10)
    assert (len(PICKS["iteration"](search)), len(PICKS["best"](search))) == (2, 1)


def test_aggregation_worked_by_hand():
    # Edge 0 leads to 7 at depths 2 and 3, and to 9 at depth 2. Edge 5 leads straight to 9.
    reward = {0: 0.5, 1: 0.8, 2: 0.6, 3: 0.9, 4: 0.4, 5: 0.3}
    traces = [([0, 1], 7), ([0, 2, 3], 7), ([0, 4], 9), ([5], 9)]
    assert aggregate(traces, reward) == pytest.approx(
        {7: 0.5 / 2.5 + 0.8 / 2 + 0.6 / 3 + 0.9 / 3, 9: 0.5 / 2 + 0.4 / 2 + 0.3 / 1}
    )


def test_the_backup_of_lats_worked_by_hand():
    arrows = {"root": {"a": (0.9, 0.9)}, "a": {"dead": (0.8, 0.8), "goal": (0.1, 0.1)}}
    search = searched(arrows, 10, backup=mean_outcome)
    assert search.graph.value == pytest.approx([(0.9 + 0 + 1) / 3, (0.8 + 0) / 2, (0.1 + 1) / 2])
