import tracemalloc
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import problems, successors
from samples import ferry

import foreplan as fp
from foreplan.learning.explorer import Explorer, act
from foreplan.learning.learner import Learner
from foreplan.strips.pddl import read_domain
from foreplan.system.files import Source


def needs(learner, name="deploy"):
    return set(map(str, learner.rules[name].action.precondition))


def does(learner, name="deploy"):
    return set(map(str, learner.rules[name].action.effect))


def deploy(learner, times=1, has=("tested",), gains=("live",), success=True):
    """Calls on ever new services, with these facts about each."""
    for _ in range(times):
        name = f"s{learner.observations}"
        before = [(fact, name) for fact in has]
        learner.observe(before, ("deploy", name), before + [(f, name) for f in gains], success)
    return learner


def test_a_few_runs_on_one_object_teach_another():
    learner = Learner()
    for _ in range(3):
        learner.observe(["tested(api)", "up(db)"], "deploy(api)", ["live(api)", "up(db)"])
    assert (needs(learner), does(learner)) == (
        {"(tested ?x1)"},
        {"(live ?x1)", "(not (tested ?x1))"},
    )
    assert fp.solve(learner.problem(["tested web"], ["live web"])).plan == ["(deploy web)"]
    assert learner.rules["deploy"].rare
    assert learner.rules["deploy"].confidence == 0.3


def test_failures_show_a_negative_precondition():
    learner = deploy(Learner(), 3)
    assert needs(learner) == {"(tested ?x1)"}
    deploy(learner, has=["tested", "frozen"], gains=[], success=False)
    assert needs(learner) == {"(tested ?x1)", "(not (frozen ?x1))"}
    assert learner.rules["deploy"].reliability == 1


def test_failures_show_a_precondition_on_a_constant():
    learner = Learner()
    for number in range(12):
        before = [f"tested s{number}", "up cache", *["up db"] * (number % 3 > 0)]
        after = before + [f"live s{number}"] * (number % 3 > 0)
        learner.observe(before, f"deploy s{number}", after, number % 3 > 0)
    assert needs(learner) == {"(tested ?x1)", "(up db)"}


def test_constants_are_found_without_a_signature():
    learner = Learner()
    for name in "abcdef":
        learner.observe(
            [f"status {name} paid"], f"pack {name}", [f"status {name} paid", f"in {name} box"]
        )
    assert (needs(learner, "pack"), does(learner, "pack")) == (
        {"(status ?x1 paid)"},
        {"(in ?x1 box)"},
    )
    assert list(learner.domain().constants) == ["box", "paid"]


def test_repeated_arguments_are_required_until_they_are_told_apart():
    learner = Learner()
    learner.observe([], "send a a", ["got a"])
    assert needs(learner, "send") == {"(= ?x1 ?x2)"}
    learner.observe([], "send a b", ["got b"])
    assert (needs(learner, "send"), does(learner, "send")) == (set(), {"(got ?x2)"})


@pytest.mark.parametrize("loudly", [True, False])
def test_a_flaky_tool_keeps_its_rule_and_loses_to_a_reliable_route(loudly):
    learner, random = Learner(), Random(0)
    for _ in range(600):
        before = ["start", *[f"noise{n}" for n in range(6) if random.random() < 0.5]]
        worked = random.random() < 0.3
        learner.observe(before, "gamble", before + ["done"] * worked, worked or not loudly)
    learner.observe(["start"], "prepare", ["ready"])
    learner.observe(["ready"], "finish", ["done"])
    assert (needs(learner, "gamble"), does(learner, "gamble")) == ({"(start)"}, {"(done)"})
    assert learner.rules["gamble"].reliability == pytest.approx(0.3, abs=0.06)
    assert fp.solve(learner.problem(["start"], ["done"])).plan == ["(prepare)", "(finish)"]


def test_of_several_outcomes_the_commonest_is_the_effect():
    learner = Learner()
    for outcome in ["live", "queued", "live", "refused", "queued", "live", "refused"] * 3:
        deploy(learner, gains=[outcome])
    assert does(learner) == {"(live ?x1)"}
    assert sorted(learner.rules["deploy"].frequencies.values()) == [2 / 7, 2 / 7, 3 / 7]


def test_a_few_wrong_lines_change_no_rule():
    learner = Learner()
    for wrong in {"has": []}, {"gains": ["live", "billed"]}, {"gains": [], "success": False}:
        deploy(deploy(learner, 10), **wrong)
    assert (needs(learner), does(learner)) == ({"(tested ?x1)"}, {"(live ?x1)"})


@pytest.mark.parametrize(("old", "new"), [(8, 5), (1000, 5), (1000, 300)])
def test_new_effects_overturn_old_ones(old, new):
    learner = deploy(deploy(Learner(), old), new, gains=["staged"])
    assert does(learner) == {"(staged ?x1)"}
    assert learner.rules["deploy"].changed


def test_a_new_precondition_overturns_old_successes():
    learner = deploy(Learner(), 200)
    for _ in range(6):
        deploy(deploy(learner, gains=[], success=False), has=["tested", "signed"])
    assert needs(learner) == {"(tested ?x1)", "(signed ?x1)"}


@pytest.mark.parametrize("success", [True, False])
def test_a_tool_that_stops_working_keeps_its_rule_but_not_its_reliability(success):
    learner = deploy(deploy(Learner(), 50), 5, gains=[], success=success)
    assert (does(learner), learner.rules["deploy"].reliability) == ({"(live ?x1)"}, 0)
    assert deploy(learner, 10).rules["deploy"].reliability == 1


def test_a_tool_that_only_failed_is_never_planned_with():
    learner = deploy(Learner(), 3, gains=[], success=False)
    assert (learner.rules["deploy"].failures, learner.domain().actions) == (3, {})


def test_facts_true_throughout_varied_logs_are_background_until_one_goes():
    learner = Learner()
    for step in [0, 1, 2] * 7:
        learner.observe(["online", f"at{step}"], f"go{step}", ["online", f"at{step + 1}"])
    assert (needs(learner, "go1"), learner.background) == ({"(at1)"}, {("online",)})
    learner.observe(["at0"], "go0", ["at0"], success=False)
    assert needs(learner, "go0") == {"(at0)", "(online)"}


def test_only_rules_with_new_evidence_are_made_again():
    learner = deploy(Learner(), 2)
    rule = learner.rules["deploy"]
    learner.observe(["a"], "other", ["b"])
    assert learner.rules["deploy"] is rule
    assert learner.domain() is learner.domain()


def test_memory_is_flat_and_keeps_rare_evidence():
    learner = deploy(Learner(), 2000, has=["tested"])
    tracemalloc.start()
    sizes = []
    for _ in range(2):
        for number in range(1500):
            learner.observe(["tested a", "warm a"], "deploy a", ["tested a", "warm a", "live a"])
            learner.observe([f"n{n}" for n in range(10) if number >> n & 1], "poll", [])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < 1.2 * sizes[0]
    assert needs(learner) == {"(tested ?x1)"}


def test_a_signature_gives_names_and_types_but_no_rules():
    text = """(define (domain shop) (:types item place) (:constants desk - place)
      (:predicates (at ?i - item ?p - place) (sold ?i - item))
      (:action sell :parameters (?i - item) :precondition (sold ?i) :effect (not (sold ?i))))"""
    learner = Learner(read_domain(Source("shop", text)))
    assert not learner.domain().actions
    learner.observe(["At(Pen, Desk)", "raining"], "SELL(Pen)", ["at pen desk", "sold pen"])
    assert (needs(learner, "sell"), does(learner, "sell")) == ({"(at ?i desk)"}, {"(sold ?i)"})
    assert fp.solve(learner.problem(["at cup desk"], ["Sold(Cup)"])).plan == ["(sell cup)"]
    with pytest.raises(fp.InputError, match='Did you mean "sell"'):
        learner.observe([], "sel pen", [])


@settings(max_examples=150)
@given(problems, st.integers(0, 99))
def test_a_learned_model_explains_its_own_noise_free_log(problem, seed):
    learner, random, state, log = Learner(problem.domain), Random(seed), set(problem.init), []
    for _ in range(30):
        if moves := list(successors(problem, state)):
            call, after = random.choice(moves)
            learner.observe(state, call, after)
            log.append((state, call, state := after))
    for before, call, after in log:
        assert learner.rules[call[0]].predict(before, call[1:]) == after


def world(problem):
    state = frozenset(problem.init)

    def execute(call):
        nonlocal state
        moves = dict(successors(problem, state))
        state = moves.get(call, state)
        return state, call in moves

    return execute


def test_optimism_drops_what_no_failure_has_shown():
    learner = deploy(Learner(), 2, has=["tested", "warm"])
    assert Explorer(learner, ["live a"]).propose(["tested a"]) == ("optimistic", [("deploy", "a")])
    deploy(learner, has=["warm"], gains=[], success=False)
    assert list(map(str, learner.domain(optimistic=True).actions["deploy"].precondition)) == [
        "(tested ?x1)"
    ]
    assert Explorer(learner, ["live a"]).propose(["warm a"]) is None


def test_acting_reaches_a_goal_from_a_signature_alone():
    problem = ferry()
    learner = Learner(problem.domain)
    assert act(learner, problem.init, problem.goal, world(problem), problem.objects)
    again = act(learner, problem.init, problem.goal, world(problem), problem.objects)
    assert again and not again.failures


def test_acting_stops_at_its_limit_and_claims_nothing():
    learner = deploy(Learner(), 5)
    episode = act(learner, ["tested a"], ["live a"], lambda call: (["tested a"], True), max_calls=1)
    assert (episode.reached, len(episode.calls)) == (False, 1)


@pytest.mark.parametrize(("failures", "blamed"), [(2, False), (4, False), (6, True)])
def test_a_few_failures_on_a_new_object_do_not_rule_it_out(failures, blamed):
    learner = Learner()
    for name in "abcdefghij":
        learner.observe([f"tested {name}"], f"deploy {name}", [f"tested {name}", f"live {name}"])
    for number in range(failures):
        learner.observe(["tested new"], "deploy new", ["tested new"], success=False)
        if blamed:
            learner.observe(
                [f"tested {number}"], f"deploy {number}", [f"tested {number}", f"live {number}"]
            )
    assert needs(learner) == {"(tested ?x1)", *["(not (= ?x1 new))"] * blamed}
