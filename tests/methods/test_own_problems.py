from dataclasses import dataclass

import pytest
from scripted import Scripted

import foreplan as fp


class Counting:
    """Get from 1 to 10."""

    def start(self):
        return 1

    def actions(self, n):
        return ["add", "double"] if n < 10 else []

    def step(self, n, action):
        return n + 1 if action == "add" else 2 * n

    def goal(self, n):
        return n == 10


class Estimated(Counting):
    admissible = True

    def heuristic(self, n):
        return int(n != 10)


class Costly(Counting):
    def cost(self, n, action):
        return 1 if action == "add" else 10


@pytest.mark.parametrize(
    ("method", "options", "optimal"),
    [
        ("auto", {}, True),
        ("bfs", {}, True),
        ("astar", {}, True),
        ("beam", {"width": 8}, False),
        ("beam", {"model": "uniform", "width": 8}, False),
        ("rap", {"model": "uniform", "iterations": 30}, False),
    ],
)
def test_a_class_runs_under_every_method(method, options, optimal):
    result = fp.solve(Estimated(), method, **options)
    assert (result.cost, result.optimal, result.verified) == (4, optimal, True)
    assert result.actions[1:] == ["double", "add", "double"]


def test_a_heuristic_is_not_trusted_unless_the_class_vouches_for_it():
    class Misled(Counting):
        def heuristic(self, n):
            return 99 if n == 5 else 0

    assert (fp.solve(Misled()).cost, fp.solve(Misled()).optimal) == (5, False)
    assert fp.solve(Misled(), optimal=True).cost == 4


def test_costs_are_heeded_and_the_fewest_steps_are_not_called_cheapest():
    assert (fp.solve(Costly()).cost, fp.solve(Costly()).optimal) == (9, True)
    assert not fp.solve(Costly(), "bfs").optimal


@pytest.mark.parametrize("method", ["astar", "beam"])
def test_a_missing_part_is_named_before_the_search_starts(method):
    with pytest.raises(fp.InputError, match=r"Counting lacks heuristic\(state\)"):
        fp.solve(Counting(), method)
    with pytest.raises(fp.InputError, match=r"lacks start\(\), actions\(state\), step.* and goal"):
        fp.solve(object(), method)


def test_exhausted_is_unsolvable_and_cut_short_is_budget():
    class Hopeless(Estimated):
        def goal(self, n):
            return n == 0

    for method in ("bfs", "astar"):
        assert fp.solve(Hopeless(), method).status == "unsolvable"
    assert fp.solve(Hopeless(), "rap", model="uniform", iterations=99).status == "unsolvable"
    assert fp.solve(Hopeless(), "rap", model="uniform", max_depth=2).status == "budget"
    assert fp.solve(Hopeless(), "beam", width=1).status == "budget"
    assert fp.solve(Estimated(), "bfs", max_depth=3).status == "budget"


def test_an_endless_problem_stops_at_the_time_limit():
    class Endless(Counting):
        def actions(self, n):
            return ["add"]

        def goal(self, n):
            return False

    assert fp.solve(Endless(), time_limit=0.1).status == "budget"


def test_a_step_that_changes_its_state_in_place_does_no_harm():
    class InPlace(Counting):
        def start(self):
            return {"n": [1]}

        def actions(self, state):
            return set(super().actions(state["n"][0]))

        def step(self, state, action):
            state["n"][0] = super().step(state["n"][0], action)
            return state

        def goal(self, state):
            return state["n"] == [10]

    assert fp.solve(InPlace()).cost == 4


def test_the_model_reads_the_classs_own_words():
    model = Scripted()
    fp.solve(Counting(), "rap", model=model, iterations=1)
    assert model.asked[0].prompt.instruction.startswith("Get from 1 to 10.")
    assert model.asked[0].prompt.question == "State: 1\nStep: add."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "rapp"}, 'Did you mean "rap"'),
        ({"method": "rap"}, "needs a model"),
        ({"iterations": 5}, 'iterations has no meaning for the method "auto"'),
        ({"method": "rap", "model": "uniform", "optimal": True}, "optimal has no meaning"),
        ({"method": "rap", "model": "uniform", "iterations": 0}, "1 or more"),
        ({"method": "rap", "model": "uniform", "rewards": {"likelyhood": 1}}, "Did you mean"),
        ({"time_limit": float("nan")}, "time_limit must be"),
        ({"method": "gats"}, "needs rules"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(fp.InputError, match=message):
        fp.solve(Counting(), **options)


@dataclass
class Box:
    n: int


class Plain:
    def __init__(self, n):
        self.n = n


def boxed(make, in_place):
    class Boxed:
        def start(self):
            return make(1), "me"

        def actions(self, state):
            return [lambda n: (n + 1) % 20, lambda n: 2 * n % 20]

        def step(self, state, action):
            if not in_place:
                return make(action(state[0].n)), "me"
            state[0].n = action(state[0].n)
            return state

        def goal(self, state):
            return state[0].n == 19

    return Boxed()


@pytest.mark.parametrize("in_place", [False, True])
def test_equal_dataclasses_are_merged(in_place):
    result = fp.solve(boxed(Box, in_place))
    assert (result.cost, result.verified) == (6, True)
    assert result.expanded < 20


def test_a_plain_object_may_be_a_state_but_not_be_changed():
    assert fp.solve(boxed(Plain, in_place=False)).cost == 6
    with pytest.raises(fp.InputError, match="changed its state in place"):
        fp.solve(boxed(Plain, in_place=True))


def test_a_goal_that_forgets_to_return_proves_nothing():
    class Forgetful(Counting):
        def goal(self, n):
            pass

    with pytest.raises(fp.InputError, match=r"goal\(\) returned None"):
        fp.solve(Forgetful())
