import pytest
from naive import tool, tool_task
from samples import ferry

import foreplan as fp

PLAN = [
    "(board van north)",
    "(sail north south)",
    "(land van south)",
    "(board taxi south)",
    "(sail south isle)",
    "(land taxi isle)",
]


@pytest.mark.parametrize(
    "write",
    [
        lambda n, step: step,
        lambda n, step: f"\n  {step.upper()} ; why (not)\r",
        lambda n, step: f"{n}.000: {step} [1.000]",
        lambda n, step: f"{n + 1}. {step}",
        lambda n, step: f"Step {n}: {step[1:-1]}",
        lambda n, step: f"{n}:   {step.upper()} [D:1.00; C:1.00]",
        lambda n, step: f"- {step}",
        lambda n, step: step[1:].replace(" ", "(", 1).replace(" ", ", "),
    ],
)
def test_plans_are_read_as_planners_and_people_write_them(write):
    verdict = fp.validate(ferry(), [write(n, step) for n, step in enumerate(PLAN)])
    assert (verdict.valid, verdict.cost) == (True, 17)


def test_a_plan_file_may_be_fenced_and_have_comments_in_any_encoding(tmp_path):
    (tmp_path / "plan").write_text("\n".join(["```", "; déjà", *PLAN, "```"]), encoding="cp1252")
    assert fp.validate(ferry(), tmp_path / "plan").cost == 17


def test_an_empty_plan_is_called_so():
    assert fp.validate(ferry(), []).reason.startswith("the plan has no steps")


def test_several_steps_may_share_a_line():
    assert fp.validate(ferry(), [" ".join(PLAN)]).cost == 17


@pytest.mark.parametrize(
    ("plan", "step", "missing"),
    [
        (PLAN[1:], 2, ("(aboard van)",)),
        (PLAN[:2] + PLAN[3:], 3, ("(not (full))",)),
        (["(sail north north)"], 1, ("(not (= north north))",)),
        (PLAN[:3], None, ("(at taxi isle)",)),
    ],
)
def test_the_first_failure_is_named_with_what_it_lacks(plan, step, missing):
    verdict = fp.validate(ferry(), plan)
    assert (bool(verdict), verdict.step, verdict.missing) == (False, step, missing)
    assert missing[0] in verdict.reason


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("(sial north south)", 'unknown action "sial". Did you mean "sail"?'),
        ("(sail north)", '"sail" takes 2 arguments, not 1.'),
        ("(sail north east)", 'undeclared object "east".'),
        ("(sail north van)", 'wrong type: ?to of "sail" must be of type port, and "van" is not.'),
        ("(sail north south", 'expected a step such as "(stack a b)", not "(sail north south".'),
        ("()", 'unknown action "".'),
    ],
)
def test_a_step_that_means_nothing_is_bad_input(step, message):
    with pytest.raises(fp.InputError) as caught:
        fp.validate(ferry(), [PLAN[0], step])
    assert str(caught.value) == f"plan:2:1: {message}"


@pytest.mark.parametrize(
    "name", ["Send E-mail", "pay(order 7)", "1. go", "(x)", "a [1]", "?x", "é\u200db"]
)
def test_any_tool_name_survives_the_trip_through_a_plan(name):
    task = tool_task([], ["g"], tool(name, [], ["g"]))
    assert fp.validate(task, fp.solve(task).plan)
