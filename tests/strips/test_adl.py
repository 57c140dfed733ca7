import re
import subprocess
import sys
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from random import Random

import naive
import pytest
from adl import adl_texts, nearest_states
from samples import BLOCKS, HOUSE, TIDY, blocks_text

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.domain.rules import Literal, written
from foreplan.methods.subject import RuleSubject
from foreplan.strips import expand, truth
from foreplan.strips.check import check
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan
from foreplan.strips.writer import write_domain
from foreplan.worlds.rules import RulesWorld, masks


@cache
def generated():
    return [fp.parse_problem(*adl_texts(seed)) for seed in range(120)]


def house(old="", new=""):
    assert old in TIDY.read_text()
    return fp.parse_problem(HOUSE.read_text(), TIDY.read_text().replace(old, new))


def small(actions, goal, init="", objects="a b"):
    return fp.parse_problem(
        f"(define (domain d) (:predicates (p) (q ?x) (r ?x) (s ?x ?y) (e ?x ?y)) {actions})",
        f"(define (problem t) (:objects {objects}) (:init {init}) (:goal {goal}))",
    )


def test_least_cost_equals_a_naive_searchs():
    costs = [naive.least_cost(problem) for problem in generated()]
    assert 10 < costs.count(None) < 60
    for problem, cost in zip(generated(), costs, strict=True):
        for method in ("auto", "gats"):
            result = fp.solve(problem, method)
            assert result.cost == cost
            assert (result.optimal and result.verified) or result.status == "unsolvable"


def test_interpreted_kernels_agree_and_stay_inside_their_block():
    for problem in generated()[:60]:
        naive.assert_kernels_agree(GroundTask(problem))


def test_the_world_model_steps_as_the_rules_are_written():
    for problem in generated():
        world = RulesWorld(GroundTask(problem))
        equal = [("=", name, name) for name in problem.objects]
        for state in nearest_states(problem, 8):
            bits, _ = masks(world.task.literal(Literal(fact)) for fact in (*state, *equal))
            found = {
                world.task.step(action): frozenset(world.atoms(world.step(bits, action)))
                for action in world.actions(bits)
            }
            assert found == dict(naive.successors(problem, state))


def random_plan(problem, random):
    """Legal steps but now and then a stray one, and whether that makes a valid plan."""
    state, plan = frozenset(problem.init), []
    while len(plan) < 6 and not naive.at_goal(problem, state):
        legal = dict(naive.successors(problem, state))
        action = random.choice(list(problem.domain.actions.values()))
        stray = (action.name, *[random.choice(problem.members(k)) for _, k in action.parameters])
        plan.append(random.choice(list(legal)) if legal and random.random() < 0.9 else stray)
        if plan[-1] not in legal:
            return plan, False, len(plan)
        state = legal[plan[-1]]
    return plan, naive.at_goal(problem, state), None


def test_the_checker_agrees_with_a_naive_replay():
    random = Random(0)
    for problem in generated():
        plan, valid, failing = random_plan(problem, random)
        verdict = check(problem, plan)
        assert (verdict.valid, verdict.step) == (valid, failing)
        assert valid or verdict.missing


def downward_cost(folder, domain, problem):
    driver = Path(find_spec("up_fast_downward").origin).parent / "downward" / "fast-downward.py"
    (folder / "d.pddl").write_text(domain)
    (folder / "p.pddl").write_text(problem)
    command = [sys.executable, driver, "d.pddl", "p.pddl", "--search", "astar(blind())"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode in (0, 10, 11), done.stdout + done.stderr
    return int(re.search(r"Plan cost: (\d+)", done.stdout)[1]) if done.returncode == 0 else None


@pytest.mark.parametrize("seed", range(12))
def test_least_cost_equals_fast_downwards(seed, tmp_path):
    texts = adl_texts(seed, awkward=False)
    assert fp.solve(fp.parse_problem(*texts)).cost == downward_cost(tmp_path, *texts)


@pytest.mark.parametrize("seed", range(12))
def test_verdicts_equal_unified_plannings(seed):
    from unified_planning.engines import SequentialPlanValidator
    from unified_planning.io import PDDLReader

    texts = adl_texts(seed, awkward=False)
    problem, reader = fp.parse_problem(*texts), PDDLReader()
    found = fp.solve(problem).actions
    with warnings.catch_warnings(action="ignore"):
        theirs = reader.parse_problem_string(*texts)
        for plan in (found, found[1:], random_plan(problem, Random(seed))[0]):
            steps = reader.parse_plan_string(theirs, "\n".join(map(written, plan)))
            status = SequentialPlanValidator().validate(theirs, steps).status.name
            assert (status == "VALID") == check(problem, plan).valid


@pytest.mark.parametrize("method", ["auto", "astar", "bfs", "gats", "greedy"])
def test_every_exact_method_finds_the_cheapest_plan(method):
    result = fp.solve(house(), method)
    assert (result.cost, result.optimal, result.verified) == (8, True, True)


def test_rap_plans_through_conditional_effects():
    problem = house("(forall (?t - thing) (at ?t attic))", "(or (at book hall) (at book attic))")
    result = fp.solve(problem, "rap", model="uniform", iterations=200, max_depth=3)
    assert result.plan == ["(walk hall study)", "(take book study)", "(walk study hall)"]


def test_a_verdict_names_the_smallest_part_that_fails():
    assert fp.validate(house(), ["walk hall attic"]).missing == (
        "(exists (?k - key) (and (carried ?k) (opens ?k attic)))",
    )
    assert fp.validate(house(), []).missing == tuple(
        f"(at {thing} attic)" for thing in ("book", "lamp", "brass")
    )


def test_an_unsolvable_problem_is_explained_through_its_formulas():
    assert fp.solve(house("(opens brass attic)", "")).reason.startswith(
        "the goal (at book attic) cannot be reached: (walk ?from attic) needs "
        "(exists (?k - key) (and (carried ?k) (opens ?k attic)))"
    )
    result = fp.solve(house("(robot hall))))", "(robot hall) (or (robot study) (robot attic)))))"))
    assert result.reason == (
        "the goals (robot hall) and (or (robot study) (robot attic)) can never hold together"
    )


def test_prompts_state_the_whole_rule_and_goal():
    words = RuleSubject(house(), NEVER).wording
    assert (
        "- walk ?from ?to. Needs: robot ?from; door ?from ?to or door ?to ?from; if locked ?to "
        "then (for some key ?k, (carried ?k and opens ?k ?to)). Makes false: robot ?from. "
        "Makes true: robot ?to. For every thing ?t, if carried ?t, makes false: at ?t ?from, and "
        "makes true: at ?t ?to."
    ) in words.rules
    assert "Goal: robot hall; for every thing ?t, at ?t attic." in words.situation(0)


def test_a_true_reply_about_a_conditional_effect_fits_and_is_read_back():
    subject = RuleSubject(house(), NEVER)
    words, state = subject.wording, subject.world.start()
    for action in find_plan(subject.task).plan:
        after = subject.world.step(state, action)
        reply = words.change(state, after).removeprefix("Now false:")
        assert len(reply) <= words.reply_tokens
        assert words.read_outcome(state, reply) == after
        state = after


def test_blocksworld_with_a_formula_is_not_told_in_blocksworlds_words():
    text = blocks_text(3).replace("(:goal (and", "(:goal (and (or (clear a) (clear b))")
    words = RuleSubject(fp.parse_problem(BLOCKS.read_text(), text), NEVER).wording
    assert "clear a or clear b" in words.situation(0)


def test_conditions_are_read_before_any_effect_and_an_add_wins():
    toggle = "(:action t :effect (and (when (p) (not (p))) (when (not (p)) (p))))"
    assert fp.solve(small(toggle, "(not (p))", "(p)")).cost == 1
    both = "(:action t :effect (and (not (p)) (when (exists (?x) (q ?x)) (p))))"
    clear = "(:action c :parameters (?x) :effect (not (q ?x)))"
    assert fp.solve(small(both + clear, "(not (p))", "(p) (q a) (q b)")).cost == 3


def test_a_quantified_effect_does_not_capture_an_outer_variable():
    action = "(:action t :parameters (?x) :effect (when (q ?x) (forall (?x) (r ?x))))"
    assert fp.solve(small(action, "(r b)", "(q a)")).plan == ["(t a)"]


def test_a_predicate_may_be_named_like_a_connective():
    domain = "(define (domain d) (:predicates (exists ?f)) (:action t :parameters (?f) :effect {}))"
    problem = "(define (problem t) (:objects a) (:init) (:goal (exists (?f) (exists ?f))))"
    assert fp.solve(fp.parse_problem(domain.format("(exists ?f)"), problem)).plan == ["(t a)"]


def test_no_normal_form_multiplies_out():
    """As a disjunction of conjunctions this has 2^60 terms, and the chain has 60^6 cases."""
    names = [f"o{n}" for n in range(60)]
    actions = (
        "(:action q :parameters (?x) :effect (q ?x)) (:action r :parameters (?x) :effect (r ?x))"
        "(:action s :parameters (?x ?y) :precondition (e ?x ?y) :effect (s ?x ?y))"
        "(:action p :precondition (forall (?x) (or (q ?x) (r ?x))) :effect (p))"
    )
    chain = "(exists (?a ?b ?c ?d ?e ?f) (and (s ?a ?b) (s ?b ?c) (s ?c ?d) (s ?d ?e) (s ?e ?f)))"
    edges = " ".join(f"(e {a} {b})" for at, a in enumerate(names) for b in names[at + 1 :])
    problem = small(actions, f"(and (p) {chain})", edges, " ".join(names))
    assert len(GroundTask(problem).pre.items) < 30_000
    assert fp.solve(problem).cost == 66


def test_a_choice_of_roads_is_ground_by_joins_not_by_all_pairs(monkeypatch):
    monkeypatch.setattr(expand, "MAX_PARTS", 50_000)
    action = (
        "(:action go :parameters (?x ?y) :precondition (and (q ?x) (or (e ?x ?y) (e ?y ?x)))"
        " :effect (and (not (q ?x)) (q ?y)))"
    )
    roads = " ".join(f"(e o{n + 1} o{n})" for n in range(499))
    problem = small(action, "(q o499)", f"(q o0) {roads}", " ".join(f"o{n}" for n in range(500)))
    assert fp.solve(problem).cost == 499


def test_formulas_that_grow_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(expand, "MAX_PARTS", 20)
    with pytest.raises(fp.InputError, match='limit of 20 parts, reached in "walk"'):
        fp.solve(house())


def test_the_checker_limits_each_step_but_not_the_plan(monkeypatch):
    plan = fp.solve(house()).plan
    monkeypatch.setattr(truth, "MAX_CASES", 6)
    assert fp.validate(house(), plan)
    monkeypatch.setattr(truth, "MAX_CASES", 2)
    with pytest.raises(fp.InputError, match="limit of 2 cases"):
        fp.validate(house(), plan)


def test_the_deepest_formula_allowed_is_solved_and_a_deeper_one_refused():
    def nested(levels):
        inner = "(p)"
        for at in range(levels // 2):
            inner = f"(forall (?v{at}) (imply (q ?v{at}) {inner}))"
        actions = "(:action t :effect (p)) (:action q :parameters (?x) :effect (q ?x))"
        return small(actions, inner, "(q a)", "a")

    assert fp.solve(nested(64), "gats").plan == ["(t)"]
    assert fp.validate(nested(64), []).missing == ("(p)",)
    with pytest.raises(fp.InputError, match="limit of 64 nested"):
        nested(66)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(imply (locked", "(implies (locked", 'Did you mean "imply"?'),
        ("(imply (locked", "(when (locked", '"when" belongs in an effect'),
        ("(when (carried", "(imply (carried", '"imply" cannot stand here in action "walk"'),
        (":effect (carried ?t)", ":effect (or (carried ?t))", '"or" cannot stand here'),
        ("(and (carried ?k) (opens ?k ?to))", "(carried ?k) (opens ?k ?to)", 'or an "(and ...)"'),
        ("(?k - key) (and", "?k - key (and", "expected the variables in brackets"),
        ("(?k - key) (and", "(?k ?k) (and", "two variables have the same name"),
        ("(not (robot ?from))", "(carried ?k)", 'undeclared variable "?k"'),
        ("(locked ?to)", "(> (weight) 2)", 'unknown function "weight"'),
        ("(:action take", "(:derived (robot ?r) (locked ?r)) (:action take", '"robot" is derived'),
        ("(:action take", "(:durative-action take", "feature: durative actions"),
        ("(locked ?to)", "(over all (locked ?to))", "feature: durative actions"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(old, new, message):
    assert old in HOUSE.read_text()
    with pytest.raises(fp.InputError, match=rf"^domain:\d+:\d+: .*{re.escape(message)}"):
        fp.parse_problem(HOUSE.read_text().replace(old, new), TIDY.read_text())


def test_the_writer_drops_no_formula_in_silence():
    with pytest.raises(fp.InputError, match='"walk" uses ADL'):
        write_domain(house().domain)
