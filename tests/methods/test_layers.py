import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import BACKUP, ROOT, ferry
from scripted import Scripted

import foreplan as fp

RELEASE, CALLS = ROOT / "examples" / "release.json", ROOT / "examples" / "calls.jsonl"
PLAN = ["(build web)", "(run_tests web)", "(deploy web)"]
TRUE = (" needs tested(?service).", " adds live(?service).")


def release(*more, **changes):
    task = json.loads(RELEASE.read_text())
    return fp.parse_problem(json.dumps(task | {"actions": task["actions"] + list(more)} | changes))


def saying(*statements):
    return Scripted(rate=lambda prompt, text: 5.0 * (text in statements))


def layers_of(result):
    return [(step["layer"], round(step["confidence"], 2)) for step in result.details["steps"]]


def deployed(knowledge, tool, worked, failed=0):
    for n in range(worked + failed):
        before = [f"tested(s{n})"]
        is_failure = n * failed // (worked + failed) != (n + 1) * failed // (worked + failed)
        knowledge.observe(
            before, f"{tool}(s{n})", before + [f"live(s{n})"] * (not is_failure), not is_failure
        )


def test_a_plan_on_logs_is_predicted_not_verified_and_needs_no_model():
    model = saying(*TRUE)
    result = fp.solve(release(), logs=CALLS, model=model)
    assert (result.status, result.plan, result.cost) == ("solved", PLAN, 3)
    assert (result.verified, result.optimal, model.asked) == (False, False, [])
    assert layers_of(result) == [("rules", 1), ("rules", 1), ("logs", 0.3)]
    assert result.details["hit_rates"]["logs"] > 0
    assert sum(result.details["hit_rates"].values()) == pytest.approx(1)


def test_a_plan_on_declared_rules_alone_is_verified_but_not_called_cheapest():
    result = fp.solve(release(goal=["tested(web)"]))
    assert (result.verified, result.optimal) == (True, False)


def test_finding_no_plan_proves_nothing():
    result = fp.solve(release())
    assert result.status == "not_found"
    assert "deploy" in result.reason
    assert "cannot be checked" in fp.validate(release(), PLAN).reason
    for options in {"method": "bfs"}, {"optimal": True}:
        with pytest.raises(fp.InputError, match="no rules are declared for deploy"):
            fp.solve(release(), **options)


def test_the_model_is_asked_once_for_each_tool_and_never_again():
    problem = release(
        objects={"service": ["web", "db"]},
        init=["merged(web)", "merged(db)"],
        goal=["live(web)", "live(db)"],
    )
    knowledge, model = fp.Knowledge(problem), saying(*TRUE)
    first, second = (fp.solve(problem, knowledge=knowledge, model=model) for _ in "12")
    assert (len(first.plan), first.llm_calls, second.llm_calls) == (6, 1, 0)
    assert layers_of(first).count(("model", 0.5)) == 2
    assert "Make a tested service live." in model.asked[0].prompt.question


@settings(max_examples=60)
@given(st.randoms(use_true_random=False))
def test_whatever_a_model_scores_the_draft_is_a_valid_rule(random):
    knowledge = fp.Knowledge(release())
    result = fp.solve(
        release(), knowledge=knowledge, model=Scripted(rate=lambda *_: -9 * random.random())
    )
    assert result.status in ("solved", "not_found")
    assert not result.verified
    for draft in knowledge.drafts["deploy"]:
        for (name, *terms), _ in draft.precondition + draft.effect:
            assert name in ("merged", "built", "tested", "live")
            assert terms == ["?service"]


def test_observation_overrules_a_drafts_effects():
    knowledge = fp.Knowledge(release())
    assert fp.solve(release(), knowledge=knowledge, model=saying(*TRUE))
    knowledge.observe(["tested(web)"], "deploy(web)", ["tested(web)", "staged(web)"])
    assert fp.solve(release(), knowledge=knowledge, model=saying(*TRUE)).status == "not_found"


def test_a_draft_that_keeps_failing_is_drafted_again():
    knowledge = fp.Knowledge(release())
    for confidence in (0.5, 0.25):
        hasty = fp.solve(release(), knowledge=knowledge, model=saying(TRUE[1]))
        assert layers_of(hasty) == [("model", confidence)]
        knowledge.observe(["merged(web)"], "deploy(web)", ["merged(web)"], success=False)
    model = saying(*TRUE)
    assert fp.solve(release(), knowledge=knowledge, model=model).plan == PLAN
    assert "Doubtful: it needs nothing" in model.asked[0].prompt.question


def test_declared_rules_come_before_logs_unless_they_are_switched_off():
    problem = release(goal=["built(web)"])
    knowledge = fp.Knowledge(problem)
    for name in "abc":
        knowledge.observe([], f"run_tests({name})", [f"built({name})"])
    assert fp.solve(problem, knowledge=knowledge).plan == ["(build web)"]
    # The declared rules still judge the plan.
    wrong = fp.solve(problem, knowledge=knowledge, layers="logs")
    assert (wrong.status, wrong.details["rejected_plan"]) == ("not_found", ["(run_tests web)"])


@pytest.mark.parametrize(
    ("options", "layer"),
    [
        ({}, "logs"),
        ({"logs_threshold": 0.5}, "model"),
        ({"layers": "rules+model"}, "model"),
        ({"layers": "rules"}, None),
        ({"logs_threshold": 0.5, "model_threshold": 0.6}, None),
    ],
)
def test_the_first_layer_that_meets_its_threshold_answers(options, layer):
    result = fp.solve(release(), "gats", logs=CALLS, model=saying(*TRUE), **options)
    assert (layers_of(result)[-1][0] if result else None) == layer


def test_a_reliable_route_beats_a_flaky_one_and_a_sure_one_beats_a_doubtful_one():
    problem = release({"name": "roll_out", "parameters": ["service"], "cost": 1.5})
    for worked, failed, penalty, chosen in [
        (20, 0, 1, "deploy"),
        (20, 20, 1, "roll_out"),
        (2, 0, 1, "roll_out"),
        (9, 0, 0, "deploy"),
        (9, 0, 9, "roll_out"),
    ]:
        knowledge = fp.Knowledge(problem)
        deployed(knowledge, "roll_out", 20)
        deployed(knowledge, "deploy", worked, failed)
        assert fp.solve(problem, knowledge=knowledge, penalty=penalty).actions[-1][0] == chosen


def test_a_doubtful_step_is_not_put_off_for_sure_but_useless_ones():
    idle = [{"name": f"note{n}", "add": [f"noted{n}"]} for n in range(8)]
    assert fp.solve(release(*idle), logs=CALLS).plan == PLAN


def test_a_rule_from_one_call_is_loosened_only_when_nothing_else_works():
    knowledge = fp.Knowledge(release())
    knowledge.observe(["tested(a)", "old(a)"], "deploy(a)", ["tested(a)", "old(a)", "live(a)"])
    knowledge.observe(["old(b)"], "deploy(b)", ["old(b)"], success=False)
    result = fp.solve(release(), knowledge=knowledge)
    assert (result.plan, layers_of(result)[-1]) == (PLAN, ("logs", 0.05))


def test_the_papers_setting_asks_about_each_state_once():
    def rate(prompt, text):
        return 5.0 * (
            text == (" adds live(web)." if "tested(web)" in prompt.question else " fails.")
        )

    knowledge, model = fp.Knowledge(release()), Scripted(rate=rate)
    first, second = (
        fp.solve(release(), "gats", knowledge=knowledge, model=model, per_state=True) for _ in "12"
    )
    assert (first.plan, first.llm_calls, second.plan, second.llm_calls) == (PLAN, 3, PLAN, 0)


def test_the_model_proposes_a_tool_only_where_that_is_allowed():
    problem = fp.parse_problem(
        BACKUP.read_text().replace('"add": ["backed_up"]', '"add": ["nothing_much"]')
    )
    model = Scripted(
        lambda _: " dump_db: Backs the database up.", lambda _, t: 5.0 * (t == " adds backed_up.")
    )
    assert fp.solve(problem, "gats", model=model).status == "unsolvable"
    result = fp.solve(problem, "gats", model=model, propose=True)
    assert "(dump_db)" in result.plan
    assert (result.verified, result.details["proposed_tools"]) == (
        False,
        {"dump_db": "Backs the database up."},
    )


def test_a_pddl_action_with_no_rules_is_learned_from_logs():
    problem = fp.parse_problem(
        """(define (domain d) (:types service)
             (:predicates (tested ?s - service) (live ?s - service))
             (:action test :parameters (?s - service) :effect (tested ?s))
             (:action deploy :parameters (?s - service)))""",
        "(define (problem p) (:objects web - service) (:init) (:goal (live web)))",
    )
    assert fp.solve(problem, logs=CALLS).plan == ["(test web)", "(deploy web)"]


def test_logs_made_up_from_the_rules_can_stand_in_for_them():
    result = fp.solve(fp.load_problem(BACKUP), "gats", layers="logs", past_runs=10)
    assert (result.cost, result.verified, result.details["hit_rates"]["logs"]) == (9, True, 1)


def test_a_real_model_drafts_a_rule(small_model):
    knowledge = fp.Knowledge(release())
    result = fp.solve(release(), knowledge=knowledge, model=small_model, drafts=1)
    assert (result.llm_calls, result.verified, len(knowledge.drafts["deploy"])) == (1, False, 1)


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        (
            {"name": "t", "parameters": ["service"], "pre": ["built(?servce)"]},
            'Did you mean "?service"',
        ),
        ({"name": "t", "parameters": ["service"], "pre": ["built(service)"]}, 'as "?service"'),
        ({"name": "t", "pre": ["built"]}, '"built" has 1 argument elsewhere'),
        ({"name": "a b", "parameters": ["x"]}, "must be one word"),
        ({"name": "t", "parameters": ["x", "?x"]}, "must be different words"),
    ],
)
def test_a_bad_tool_with_parameters_is_refused(tool, message):
    with pytest.raises(fp.InputError, match=r"^task:1:\d+: ") as caught:
        release(tool)
    assert message in str(caught.value)


def test_the_command_says_which_layer_predicted_each_step(cli):
    done = cli("solve", RELEASE, "--logs", CALLS)
    assert done.returncode == 0
    assert "(deploy web) ; logs, confidence 0.30\n; cost = 3 (3 steps), predicted\n" in done.stdout


def test_a_learners_rules_verify_nothing_and_prove_nothing():
    learner = fp.learn(CALLS)
    found = fp.solve(learner.problem(["tested(web)"], ["live(web)"]))
    assert (found.plan, found.verified, found.optimal) == (["(deploy web)"], False, False)
    assert fp.solve(learner.problem(["built(web)"], ["live(web)"])).status == "not_found"


def test_a_domain_learned_with_no_names_takes_untyped_problems_only(cli, tmp_path):
    (tmp_path / "p").write_text(
        "(define (problem p) (:domain ops) (:objects web) (:init (tested web)) (:goal (live web)))"
    )
    assert cli("learn", CALLS, "--out", "d").returncode == 0
    assert cli("solve", "d", "p").stdout.startswith("(deploy web)")
    (tmp_path / "p").write_text((tmp_path / "p").read_text().replace("web)", "web - service)", 1))
    assert "Learn it again with --problem" in cli("solve", "d", "p").stderr


def test_named_arguments_in_a_log_follow_the_tools_own_order(tmp_path):
    call = {"call": "Copy", "args": {"to": "b", "source": "a"}}
    line = call | {"before": ["merged(a)"], "after": ["merged(a)", "live(b)"]}
    (tmp_path / "log").write_text(json.dumps(line))
    problem = release(
        {"name": "Copy", "parameters": ["source", "to"]}, goal=["live(db)"], objects={}
    )
    assert fp.solve(problem, logs=tmp_path / "log").plan == ["(Copy web db)"]


def test_a_condition_that_no_plan_can_meet_is_the_only_one_dropped():
    knowledge = fp.Knowledge(release())
    for n in range(200):
        before = [f"{fact}(s{n})" for fact in ("built", "tested", "approved")]
        knowledge.observe(before, f"deploy(s{n})", [*before, f"live(s{n})"])
    result = fp.solve(release(), knowledge=knowledge)
    assert (result.plan, layers_of(result)[-1]) == (PLAN, ("logs", 0.2))
    assert result.details["steps"][-1]["does_without"] == ["(approved web)"]
    assert not fp.solve(release(), knowledge=knowledge, logs_threshold=0.9)


def test_a_fact_of_every_log_is_not_taken_for_granted_where_it_is_false():
    tools = [{"name": "log in", "add": ["user is known"]}, *[{"name": f"do {x}"} for x in "abc"]]
    problem = fp.parse_problem(json.dumps({"init": [], "goal": ["a done"], "actions": tools}))
    knowledge = fp.Knowledge(problem)
    for x in "abc" * 10:
        knowledge.observe(["user is known"], f"do {x}", ["user is known", f"{x} done"])
    assert fp.solve(problem, knowledge=knowledge).plan == ["(log in)", "(do a)"]


def test_failures_from_before_a_draft_count_against_it():
    knowledge = fp.Knowledge(release())
    for _ in range(2):
        knowledge.observe(["merged(web)"], "deploy(web)", None, success=False)
    result = fp.solve(release(), knowledge=knowledge, model=saying(TRUE[1]))
    assert result.status == "not_found"
    assert "deploy has only failed in the logs" in result.reason


def test_logs_are_never_passed_over_in_silence(tmp_path):
    with pytest.raises(fp.InputError, match="cannot read it"):
        fp.solve(fp.load_problem(BACKUP), logs=tmp_path / "none")
    (tmp_path / "log").write_text(CALLS.read_text().replace("deploy", "Deploy"))
    assert "The logs also have Deploy" in fp.solve(release(), logs=tmp_path / "log").reason


def test_a_guessed_step_with_no_cost_is_left_out():
    assert fp.solve(ferry(), layers="logs", past_runs=20).status in ("solved", "not_found")
