"""Numeric fluents and derived predicates against a slow, obvious planner."""

import warnings
from functools import cache
from random import Random

import computed
import naive
import pytest

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.methods.subject import RuleSubject
from foreplan.strips.check import check
from foreplan.strips.ground import GroundTask

each_kind = pytest.mark.parametrize("kind", ["numeric", "derived", "both"])


@cache
def generated(kind):
    features = {"numeric": kind != "derived", "derived": kind != "numeric"}
    return [computed.computed_problem(seed, **features)[1:] for seed in range(60)]


@each_kind
def test_the_best_metric_equals_a_naive_searchs(kind):
    expected = [computed.best_metric(*case) for case in generated(kind)]
    assert 2 < expected.count(None) < 30
    for (problem, _), best in zip(generated(kind), expected, strict=True):
        result = fp.solve(problem)
        if best is None:
            assert result.status == "unsolvable"
            assert "goal" in result.reason
        elif best == "unbounded":
            assert (result.verified, result.optimal) == (True, False)
        else:
            assert (result.cost, result.optimal, result.verified) == (float(best), True, True)


@each_kind
@pytest.mark.parametrize("method", ["gats", "bfs"])
def test_other_methods_claim_only_what_is_so(kind, method):
    for problem, graph in generated(kind):
        result, best = fp.solve(problem, method), computed.best_metric(problem, graph)
        assert result.status == ("unsolvable" if best is None else "solved")
        assert not result.optimal or result.cost == float(best)


@each_kind
def test_interpreted_kernels_agree_and_stay_inside_their_block(kind):
    for problem, _ in generated(kind)[:30]:
        naive.assert_kernels_agree(GroundTask(problem), proof_work=100_000)


@each_kind
def test_the_world_model_and_the_checker_step_as_the_rules_are_written(kind):
    random = Random(0)
    for problem, graph in generated(kind):
        world = RuleSubject(problem, NEVER).world
        calls = [
            (action.name, *case.values())
            for action in problem.domain.actions.values()
            for case in computed.bindings(problem, action.parameters, {})
        ]
        state, bits, plan = computed.start(problem), world.start(), []
        for _ in range(8):
            legal = {step: after for step, after, _ in graph[state]}
            actions = {world.task.step(action): action for action in world.actions(bits)}
            assert actions.keys() == legal.keys()
            assert {c for c in calls if check(problem, [*plan, c]).step is None} == legal.keys()
            at_goal = computed.at_goal(problem, state)
            assert world.is_goal(bits) == check(problem, plan).valid == at_goal
            assert world.numbers(bits).items() - state[1] <= {(("score",), 0)}
            if not legal:
                break
            plan.append(random.choice(list(legal)))
            state, bits = legal[plan[-1]], world.step(bits, actions[plan[-1]])


def accepted_outside(domain, problem, plan):
    pytest.importorskip("unified_planning")
    from unified_planning.engines import SequentialPlanValidator
    from unified_planning.io import PDDLReader

    reader, validator = PDDLReader(), SequentialPlanValidator()
    validator.skip_checks = True
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        task = reader.parse_problem_string(domain, problem)
        task.clear_quality_metrics()
        return bool(validator.validate(task, reader.parse_plan_string(task, "\n".join(plan))))


def test_an_outside_validator_accepts_the_numeric_plans():
    checked = 0
    for seed in range(20):
        texts, problem, _ = computed.computed_problem(
            seed, numeric=True, derived=False, awkward=False
        )
        if "total-time" not in texts[1] and (result := fp.solve(problem)):
            assert accepted_outside(*texts, result.plan)
            checked += 1
    assert checked > 8


@pytest.mark.parametrize(
    "name",
    "block-grouping counters delivery drone expedition farmland mprime rover sailing".split(),
)
def test_an_outside_validator_accepts_plans_for_public_problems(data, name):
    texts = [
        (data / "numeric" / name / f"{file}.pddl").read_text() for file in ("domain", "pfile1")
    ]
    plan = fp.solve(fp.parse_problem(*texts)).plan
    assert accepted_outside(*texts, plan)
    assert not accepted_outside(*texts, plan[:-1])


@pytest.mark.parametrize(
    ("folder", "name", "cost"),
    [("philosophers", "p01-phil2", 18), ("psr-middle", "p01-s17-n2-l2-f30", 4)],
)
def test_public_problems_with_derived_predicates_are_solved(data, folder, name, cost):
    files = [data / "derived" / folder / f"{file}.pddl" for file in ("domain", name)]
    assert fp.solve(fp.load_problem(*files), optimal=True).cost == cost
