"""Known answers on public problems, with an outside validator as the judge of plans."""

import json
import warnings

import pytest
from samples import FERRY, TWO_CARS

import foreplan as fp


def outside_verdict(domain, problem, plan):
    from unified_planning.engines import SequentialPlanValidator
    from unified_planning.io import PDDLReader

    with warnings.catch_warnings(action="ignore"):
        reader = PDDLReader()
        parsed = reader.parse_problem(str(domain), str(problem))
        steps = reader.parse_plan_string(parsed, "\n".join(plan))
        validator = SequentialPlanValidator()
        validator.skip_checks = True
        return validator.validate(parsed, steps).status.name


def planbench(data, name):
    folder = data / "planbench" / name
    lengths = json.loads((folder / "optimal_lengths.json").read_text())
    return [(folder / "domain.pddl", folder / path, length) for path, length in lengths.items()]


def tool_tasks(data, name):
    lines = (data / "tools" / f"{name}.jsonl").read_text().splitlines()
    return [(fp.parse_problem(line), json.loads(line)) for line in lines]


@pytest.mark.parametrize("name", ["blocksworld", "mystery"])
@pytest.mark.parametrize("options", [{}, {"optimal": True}, {"method": "gats"}], ids=str)
def test_planbench_is_solved_at_the_optimal_length(data, name, options):
    cases = planbench(data, name)
    assert len(cases) == 602
    for domain, problem, length in cases:
        result = fp.solve(fp.load_problem(domain, problem), **options)
        assert (len(result.plan), result.optimal, result.verified) == (length, True, True), problem


@pytest.mark.parametrize("method", ["auto", "gats"])
def test_unsolvable_blocksworld_is_proved_so(data, method):
    cases = planbench(data, "unsolvable_blocksworld")
    assert len(cases) == 101
    for domain, problem, _ in cases:
        result = fp.solve(fp.load_problem(domain, problem), method)
        assert result.status == "unsolvable"
        assert "(on " in result.reason


def test_inputs_that_broke_other_planners(data):
    folders = sorted((data / "pddl_cases").iterdir())
    assert folders
    for folder in folders:
        try:
            result = fp.solve(fp.load_problem(folder / "domain.pddl", folder / "problem.pddl"))
            outcome = f"cost {result.cost}" if result else result.status
        except fp.InputError:
            outcome = "error"
        assert outcome == (folder / "expect.txt").read_text().strip(), folder.name


@pytest.mark.parametrize("name", ["gats_synthetic", "gats_stress", "wide"])
@pytest.mark.parametrize("method", ["auto", "gats"])
def test_tool_tasks_are_solved_at_the_least_cost(data, name, method):
    for problem, labels in tool_tasks(data, name):
        result = fp.solve(problem, method)
        least = labels.get("optimal_cost", labels["optimal_length"])
        assert (result.cost, result.llm_calls) == (least, 0), problem.name
        assert result.optimal if result else result.status == "unsolvable"


def test_uniform_rap_beats_the_papers_figures_on_its_splits(data):
    folder = data / "planbench" / "blocksworld"
    splits = json.loads((folder / "rap_splits.json").read_text())
    for steps, least in {2: 1.0, 4: 0.9, 6: 0.6}.items():
        problems = [fp.load_problem(folder / "domain.pddl", folder / p) for p in splits[str(steps)]]
        results = [
            fp.solve(p, "rap", model="uniform", iterations=20, max_depth=steps) for p in problems
        ]
        assert sum(map(bool, results)) >= least * len(results)


def test_an_outside_validator_accepts_a_plan_and_rejects_it_cut_short():
    plan = fp.solve(fp.load_problem(FERRY, TWO_CARS)).plan
    assert outside_verdict(FERRY, TWO_CARS, plan) == "VALID"
    assert outside_verdict(FERRY, TWO_CARS, plan[1:]) == "INVALID"


def test_an_outside_validator_accepts_plans_for_public_problems(data):
    pairs = [
        pair[:2] for name in ("blocksworld", "mystery") for pair in planbench(data, name)[::15]
    ]
    for folder in sorted((data / "ipc").glob("*/")):
        if folder.name in ("logistics00", "zenotravel"):
            continue  # It cannot read these two domains.
        problems = sorted(
            set(folder.iterdir()) - {folder / "domain.pddl"}, key=lambda p: p.stat().st_size
        )
        pairs += [(folder / "domain.pddl", problem) for problem in problems[1:3]]
    for domain, problem in pairs:
        plan = fp.solve(fp.load_problem(domain, problem)).plan
        assert outside_verdict(domain, problem, plan) == "VALID", problem
