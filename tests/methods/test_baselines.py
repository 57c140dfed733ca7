import itertools

import pytest
from naive import tool, tool_task
from samples import sussman
from scripted import Scripted

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.methods.subject import RuleSubject

TASK = tool_task(
    ["start"],
    ["done"],
    tool("rush", ["start"], ["stuck"], ["start"]),
    tool("build", ["start"], ["built"], ["start"]),
    tool("ship", ["built"], ["done"]),
)
PLAN = ["(build)", "(ship)"]


@pytest.mark.parametrize(
    ("reply", "status", "unreadable"),
    [
        ("build\nship", "solved", False),
        ("Sure!\n\n1. **Build**\n2. Ship.\nI hope that helps.", "solved", False),
        ("ship", "not_found", False),
        ("build\nfly to the moon\nship", "not_found", True),
        ("wipe disk\nbuild\nship", "not_found", True),
        ("(build)\n(ship)", "solved", False),
        ("no idea", "not_found", True),
    ],
)
def test_a_written_plan_is_read_and_replayed(reply, status, unreadable):
    result = fp.solve(TASK, "cot", model=Scripted(lambda _: reply))
    assert (result.status, result.details.get("unreadable", False)) == (status, unreadable)
    assert result.llm_calls == 1


def test_the_vote_does_not_consult_the_rules_and_pass_at_k_does():
    def solved(method):
        replies = iter(["rush", "build\nship", "rush"])
        return fp.solve(TASK, method, model=Scripted(lambda _: next(replies)), samples=3)

    assert (solved("sc").status, solved("pass@k").plan) == ("not_found", PLAN)


def test_react_sees_what_its_steps_did():
    replies = iter(
        [" Go.\nStep: ship", "mumble", " Then this.\nAction: Build.", " Now.\nStep: ship"]
    )
    model = Scripted(lambda _: next(replies))
    result = fp.solve(TASK, "react", model=model)
    assert (result.plan, result.llm_calls, result.unusable_replies) == (PLAN, 4, 1)
    seen = model.asked[-1].prompt.question
    assert "Step: ship\nResult: That step is not possible" in seen
    assert "Result: Now false: start. Now true: built." in seen


def test_react_cannot_take_a_step_back():
    assert fp.solve(TASK, "react", model=Scripted(lambda _: "\nStep: rush")).status == "not_found"


def test_lats_backs_out_of_a_trap_and_passes_its_lesson_on():
    first = itertools.cycle(["rush", "rush", "build"])

    def say(prompt):
        if prompt.reply == "Lesson:":
            return " Do not rush."
        return f" Hm.\nStep: {'ship' if 'Result:' in prompt.question else next(first)}"

    model = Scripted(say)
    result = fp.solve(TASK, "lats", model=model, proposals=3)
    assert result.plan == PLAN
    assert result.llm_calls == 3 + 2 + 1 + 3 + 1
    assert model.asked[-2].prompt.question.startswith(
        "Lesson from an earlier attempt: Do not rush."
    )


def test_lats_proves_nothing_when_its_proposals_run_out():
    model = Scripted(lambda prompt: "\nStep: rush")
    assert fp.solve(TASK, "lats", model=model).status == "not_found"


def liking(word, strength):
    return Scripted(
        rate=lambda p, text: strength * ((text == " Yes") == (f"Step: {word}" in p.question))
    )


def test_depth_first_backs_up_unless_it_has_pruned_the_way():
    assert fp.solve(TASK, "tot-dfs", model=liking("rush", 0.5)).plan == PLAN
    assert fp.solve(TASK, "tot-dfs", model=liking("rush", 5)).status == "budget"


def test_breadth_first_keeps_as_many_thoughts_as_its_width():
    assert fp.solve(TASK, "tot-bfs", model=liking("rush", 5), width=2).plan == PLAN
    assert fp.solve(TASK, "tot-bfs", model=liking("rush", 5), width=1).status == "budget"


@pytest.mark.parametrize("steps", [2, 6, 12, 16])
def test_easy_examples_have_the_length_asked_for(steps):
    plans = RuleSubject(sussman(), NEVER, steps).wording.plans
    assert [len(plan) for _, plan in plans] == [steps] * 4


@pytest.mark.parametrize("method", ["cot", "react", "lats"])
def test_a_real_model_never_yields_a_false_plan(small_model, method):
    options = {"iterations": 2, "proposals": 2} if method == "lats" else {}
    result = fp.solve(sussman(), method, model=small_model, max_depth=3, **options)
    assert result.status in ("budget", "not_found")
    assert result.generated_tokens > 0
