import re
import time

import pytest
from naive import tool, tool_task
from samples import BACKUP, BLOCKS, blocks_text, ferry, sussman
from scripted import Scripted

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.core.model import Generate
from foreplan.methods.subject import RuleSubject
from foreplan.tasks.blocksworld.wording import BlocksWording

TWO_STEPS = tool_task(
    ["start"],
    ["done"],
    tool("build", ["start"], ["built"], ["start"]),
    tool("ship", ["built"], ["done"]),
)
TRUTH = {"build": " start. Now true: built.", "ship": " nothing. Now true: done."}


def step_asked(prompt):
    return re.search(r"Step: (.*)\.$", prompt.question)[1]


def test_the_models_preference_steers_the_search():
    task = tool_task([], ["g"], tool("left", [], ["g"]), tool("right", [], ["g"]))
    for liked in ("left", "right"):
        by_likelihood = Scripted(rate=lambda _, text, liked=liked: float(liked in text))
        by_verdict = Scripted(
            rate=lambda prompt, text, liked=liked: float(
                text == " Yes" and step_asked(prompt) == liked
            )
        )
        for model in by_likelihood, by_verdict:
            assert fp.solve(task, "rap", model=model, iterations=1).plan == [f"({liked})"]


def test_a_reward_that_is_switched_off_costs_no_calls():
    model = Scripted()
    result = fp.solve(ferry(), "rap", model=model, rewards={"self_evaluation": 0})
    assert result.llm_calls == len(model.asked) > 0
    assert not any(" Yes" in request.continuations for request in model.asked)
    assert (
        fp.solve(
            ferry(), "rap", model=model, rewards={"self_evaluation": 0, "likelihood": 0}
        ).llm_calls
        == 0
    )


def test_with_rules_the_model_never_predicts_a_state():
    model = Scripted()
    assert fp.solve(sussman(), "rap", model=model, iterations=30).verified
    assert not any(isinstance(request, Generate) for request in model.asked)


def test_a_model_that_predicts_well_gives_a_verified_plan():
    result = fp.solve(
        TWO_STEPS, "rap", model=Scripted(lambda p: TRUTH[step_asked(p)]), world="model"
    )
    assert (result.plan, result.verified, result.unusable_replies) == (
        ["(build)", "(ship)"],
        True,
        0,
    )


def test_a_plan_that_only_the_model_believes_in_is_not_solved():
    result = fp.solve(TWO_STEPS, "rap", model=Scripted(lambda p: TRUTH["ship"]), world="model")
    assert (result.status, result.plan, result.verified) == ("not_found", [], False)
    assert result.details["rejected_plan"] == ["(build)"]
    assert "lacks (done)" in result.reason


def test_a_guessed_world_that_runs_out_proves_nothing():
    result = fp.solve(TWO_STEPS, "rap", model=Scripted(lambda p: "I like trains"), world="model")
    assert (result.status, result.unusable_replies) == ("not_found", 3)


def test_an_unusable_reply_costs_one_branch():
    task = tool_task([], ["done"], tool("junk", [], ["done"]), tool("ship", [], ["done"]))
    model = Scripted(lambda p: TRUTH.get(step_asked(p), "?"), lambda _, text: float("junk" in text))
    result = fp.solve(task, "rap", model=model, world="model", iterations=1, samples=1)
    assert (result.plan, result.unusable_replies) == (["(ship)"], 1)


def test_the_surer_prediction_wins():
    task = tool_task([], ["done"], tool("shaky", [], ["done", "x"]), tool("ship", [], ["done"]))
    shaky = iter([" nothing. Now true: done; x."] * 2 + ["?"])
    model = Scripted(
        lambda p: TRUTH.get(step_asked(p)) or next(shaky), lambda _, t: 0.1 * ("shaky" in t)
    )
    assert fp.solve(task, "rap", model=model, world="model").plan == ["(ship)"]


def test_a_limit_on_calls_holds():
    result = fp.solve(ferry(), "rap", model=Scripted(), max_calls=6)
    assert (result.status, result.llm_calls) == ("budget", 4)


@pytest.mark.parametrize("problem", [sussman, ferry, lambda: fp.load_problem(BACKUP)])
def test_worked_outcomes_are_read_back_as_the_truth(problem):
    subject = RuleSubject(problem(), NEVER)
    world, wording = subject.world, subject.wording
    for state, action in wording._walk():
        after = world.step(state, action)
        reply = f" {wording.state(state & ~after)}. Now true: {wording.state(after & ~state)}."
        assert wording.read_outcome(state, reply) == after
        assert wording.read_outcome(state, reply.upper()) == after
        assert wording.read_outcome(state, f"{reply[:-1]}; pigs fly.") is None


def test_blocksworld_is_known_by_its_rules_not_its_name():
    def wording(domain):
        return RuleSubject(fp.parse_problem(domain, blocks_text(3)), NEVER).wording

    words = wording(BLOCKS.read_text().replace("?below", "?y"))
    assert isinstance(words, BlocksWording)
    assert len({example.good.split()[0] for example in words.examples}) == 4
    variant = BLOCKS.read_text().replace(
        "(and (holding ?block) (clear ?below))", "(holding ?block)"
    )
    assert not isinstance(wording(variant), BlocksWording)


def test_a_real_model_solves_blocksworld_the_same_way_twice(small_model):
    first, second = (fp.solve(sussman(), "rap", model=small_model, iterations=20) for _ in "12")
    assert first.verified
    assert (first.plan, first.llm_calls) == (second.plan, second.llm_calls)
    assert first.prompt_tokens > first.llm_calls > 0


def test_a_real_model_as_the_world_never_yields_a_false_plan(small_model):
    result = fp.solve(sussman(), "rap", model=small_model, world="model", iterations=2, max_depth=6)
    assert result.generated_tokens > 0
    assert fp.validate(sussman(), result.plan).valid == (result.status == "solved")
    assert result.status != "unsolvable"


def test_the_time_limit_stops_a_real_model(small_model):
    problem = fp.parse_problem(BLOCKS.read_text(), blocks_text(20))
    started = time.monotonic()
    assert fp.solve(problem, "rap", model=small_model, time_limit=0.5).status == "budget"
    assert time.monotonic() - started < 1.5


def test_a_prompt_past_the_context_is_refused(small_model):
    task = tool_task(
        [],
        ["g"],
        *[tool(f"tool number {n}", [f"f{n}"], ["g"]) for n in range(900)],
        tool("t", [], ["g"]),
    )
    with pytest.raises(fp.InputError, match=r"8,?192"):
        fp.solve(task, "rap", model=small_model)
