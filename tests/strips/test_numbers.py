"""Numeric fluents and derived predicates: their meaning at the edges, and what is said of them."""

import json
import re
import subprocess
import sys
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import FERRY, ROOT, TWO_CARS
from scripted import Scripted

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.methods.subject import RuleSubject
from foreplan.strips import planner, tooltask
from foreplan.strips.kernels import rational
from foreplan.strips.load import parse_problem
from foreplan.strips.writer import write_domain

SHOP = (ROOT / "examples" / "shop.json").read_text()
COUNT = "(:action up :effect (increase (x) 2)) (:action down :effect (decrease (x) 2))"


def small(rules, goal, init="(= (x) 1) (= (y) 0)", metric=""):
    return fp.parse_problem(
        f"(define (domain d) (:predicates (p) (q) (d)) (:functions (x) (y) (z))\n{rules})",
        f"(define (problem t) (:init {init}) (:goal {goal})\n{metric})",
    )


def shop(old="", new=""):
    assert old in SHOP
    return fp.parse_problem(SHOP.replace(old, new))


@pytest.mark.parametrize("method", ["auto", "astar", "gats", "bfs", "beam", "rap"])
def test_three_tenths_buy_exactly_three_things_at_a_tenth(method):
    options = {"model": "uniform", "iterations": 30} if method == "rap" else {}
    result = fp.solve(shop(), method, **options)
    assert (result.verified, result.plan.count("(buy lamp)")) == (True, 3)


def test_a_verdict_gives_the_values_that_fail():
    assert fp.validate(shop(), ["buy lamp"] * 4).reason == (
        "step 4, (buy lamp), fails: it lacks (>= (cash) (price lamp)), "
        "where (cash) is 0 and (price lamp) is 0.1"
    )


def test_every_amount_is_taken_from_the_state_before():
    swap = "(:action swap :effect (and (assign (x) (y)) (assign (y) (x))))"
    assert fp.solve(small(swap, "(and (= (x) 0) (= (y) 1))")).plan == ["(swap)"]


@pytest.mark.parametrize(
    ("effect", "why"),
    [
        ("(assign (x) (/ 1 (y)))", "(/ 1 (y)) divides by zero"),
        ("(scale-down (x) (y))", "it divides (x) by zero"),
        ("(increase (z) 1)", "(z) has no value"),
        ("(assign (x) (* 0 (z)))", "(z) has no value"),
        ("(increase (x) 1) (assign (x) 1)", "it changes (x) in two ways that conflict"),
    ],
)
def test_a_step_with_an_undefined_effect_does_not_apply(effect, why):
    problem = small(f"(:action a :effect (and (p) {effect}))", "(p)")
    assert fp.validate(problem, ["a"]).reason == f"step 1, (a), fails: {why}"
    for method in ("auto", "bfs"):
        result = fp.solve(problem, method)
        assert result.status == "unsolvable"
        assert result.reason.endswith(f"At the start, (a) is undefined: {why}")


@pytest.mark.parametrize("goal", ["(> (z) 0)", "(not (> (z) 0))", "(= (z) (z))"])
def test_an_undefined_comparison_holds_once_its_fluent_is_assigned(goal):
    rules = "(:action a :effect (assign (z) 1)) (:action b :effect (assign (z) 0))"
    assert not fp.validate(small(rules, goal), [])
    assert fp.solve(small(rules, goal)).cost == 1


def test_a_plan_must_leave_the_metric_defined():
    rules = "(:action a :precondition (< (y) 2) :effect (increase (y) 1))"
    problem = small(rules, "(and)", metric="(:metric maximize (/ 1 (y)))")
    assert "the metric is undefined" in fp.validate(problem, []).reason
    assert (fp.solve(problem).plan, fp.solve(problem).optimal) == (["(a)"], True)


def test_a_metric_that_improves_for_ever_has_no_best_plan():
    problem = small(COUNT, "(> (x) 4)", metric="(:metric maximize (x))")
    result = fp.solve(problem)
    assert (result.verified, result.optimal, len(result.plan) < 200) == (True, False, True)
    assert fp.solve(problem, optimal=True, time_limit=0.2).status == "budget"


def test_a_search_over_unbounded_numbers_ends_with_budget(monkeypatch):
    monkeypatch.setitem(planner.find_plan.__kwdefaults__, "memory", 200_000)
    assert fp.solve(small(COUNT, "(= (* (x) (x)) 4)")).status == "budget"


def test_an_overflow_withdraws_the_proof_that_there_is_no_plan():
    result = fp.solve(small("(:action a :effect (scale-up (x) 2))", "(= (x) 3)"))
    assert (result.status, "overflowed" in result.reason) == ("budget", True)


def test_an_overflow_withdraws_the_proof_that_a_plan_is_the_cheapest():
    rules = (
        "(:action slow :effect (and (p) (increase (total-cost) 9)))"
        "(:action grow :precondition (not (q)) :effect (and (q) (scale-up (x) (* (x) (x)))))"
        "(:action fast :precondition (and (q) (> (x) 0)) :effect (p))"
    )
    problem = small(rules, "(p)", "(= (x) 1e9)", "(:metric minimize (total-cost))")
    assert fp.validate(problem, ["grow", "fast"]).cost == 0
    assert (fp.solve(problem).cost, fp.solve(problem).optimal) == (9, False)


def test_repeated_squaring_is_stopped():
    problem = small("(:action a :effect (scale-up (x) (x)))", "(= (x) 3)", "(= (x) 2)")
    assert fp.solve(problem, "bfs").status == "budget"
    with pytest.raises(fp.InputError, match="limit of 10,000 bits"):
        fp.validate(problem, ["a"] * 60)


sizes = st.integers(0, 61).flatmap(lambda bits: st.integers(1, 2**bits))
fractions = st.tuples(sizes | sizes.map(int.__neg__) | st.just(0), sizes)


@given(fractions, fractions)
def test_the_searchs_arithmetic_is_exact_or_says_that_it_overflowed(left, right):
    exact = Fraction(*left), Fraction(*right)
    for found, expected in [
        (rational.plus(left, right), exact[0] + exact[1]),
        (rational.times(left, right), exact[0] * exact[1]),
    ]:
        assert max(map(abs, found)) < 2**62
        assert rational.has_overflowed(found) or Fraction(*found) == expected


def test_recursion_derives_nothing_from_itself():
    rules = "(:derived (d) (or (p) (d))) (:action a :effect (not (p)))"
    assert fp.solve(small(rules, "(not (d))", "(p)")).plan == ["(a)"]
    assert fp.solve(small(rules, "(d)", "")).status == "unsolvable"


def test_a_long_chain_of_derived_facts_is_followed_and_too_many_strata_are_refused():
    def chain(word):
        derived = [{"name": f"d{n + 1}", "when": [f"{word}d{n}"]} for n in range(600)]
        task = {"init": [], "goal": ["d600"], "actions": [{"name": "t", "add": ["d0"]}]}
        return fp.parse_problem(json.dumps(task | {"derived": derived}))

    assert fp.solve(chain("")).plan == ["(t)"]
    with pytest.raises(fp.InputError, match="too many strata"):
        fp.solve(chain("not "))


def test_goals_that_contradict_each_other_are_unsolvable_though_states_never_run_out():
    rules = f"{COUNT} (:action more :effect (increase (y) 1))"
    assert fp.solve(small(rules, "(and (< (x) (y)) (<= (y) (x)))")).status == "unsolvable"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("0.3", "0.29", "at the start (cash) is 0.29, and however often each step is taken"),
        ("price(lamp, 0.1)", "price(desk, 1)", "(price lamp) has no value"),
        ('"supplier(acme, lamp)"', '"supplier(acme, desk)"', "(buy lamp), one of 2 ways, needs"),
        ("+= 1", "-= 1", "(stock lamp) is 0, and no action within reach can help"),
        ("+= 1", "+= 1 / 0", "(buy lamp) is undefined: (/ 1 0) divides by zero"),
    ],
)
def test_a_missing_plan_is_explained(old, new, reason):
    result = fp.solve(shop(old, new))
    assert (result.status, reason in result.reason) == ("unsolvable", True), result.reason


@pytest.mark.parametrize(
    ("rules", "metric", "message"),
    [
        ("(:derived (d) (not (q)))\n(:derived (q) (d))", "", "domain:2:1: the derived rules"),
        ("(:derived (d) (p)) (:action a :effect (d))", "", 'domain:2:39: "d" is derived'),
        ("(:derived (e) (p))", "", 'domain:2:12: unknown predicate "e"'),
        ("(:derived (d ?a) (p))", "", 'domain:2:11: "d" takes 0 arguments'),
        ("(:action a :effect (increase (x)))", "", "domain:2:33: expected a number"),
        ("(:action a :effect (assign (x) (/ 1)))", "", 'domain:2:32: "/" takes two operands'),
        ("(:action a :effect (> (x) 1))", "", 'domain:2:20: ">" cannot stand here'),
        ("(:action a :precondition (x))", "", 'domain:2:26: "x" cannot stand here'),
        ("(:action a :effect (assign (x) (total-time)))", "", 'domain:2:32: "total-time" belongs'),
        ("(:action a :effect (increase (x) (* #t 2)))", "", "domain:2:34: unsupported PDDL"),
        ("", "(:metric minimize (z))", "problem:2:1: :init gives no value for (z)"),
        ("", "(:metric minimize (/ (x) 0))", "problem: the metric divides by zero"),
        ("(:action a :precondition (> x 1e30) :effect (and (p) (assign x 1)))", "",
            "problem: the search"),
    ],
)  # fmt: skip
def test_bad_pddl_is_refused_with_place_and_cause(rules, metric, message):
    with pytest.raises(fp.InputError, match=f"^{re.escape(message)}"):
        fp.solve(small(rules, "(p)", metric=metric))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"cash(0.3)", ', "", '8:73: "init" gives no value for "cash"'),
        ("stock(?item) >= 1", "stok(?item) >= 1", '10:57: "init" gives no value for "stok". Did'),
        ("cash(0.3)", "cash(lots)", "2:12: expected a value such as"),
        ("cash -=", "cash ^=", "9:18: in 'cash ^= price(?item)', expected"),
        ("+= 1", "+= ?item", "9:42: in 'stock(?item) += ?item', expected a number"),
        ("+= 1", "+= price(?thing)", '9:42: "?thing" is not a parameter here'),
        ("not blocked(?who, ?why)", "not available(?item)", "5:6: the derived rules cannot be"),
        ('"reserved(?item)"', '"available(?item)"', '11:48: "available" is derived'),
        ('"reserved(?item)"', '"cash = 1"', "11:48: 'cash = 1' belongs under \"changes\""),
        ("stock(?item) >= 1", "stock(?item, 1)", '10:57: "stock" is both a fact and a number'),
    ],
)
def test_a_bad_tool_task_is_refused_with_place_and_cause(old, new, message):
    with pytest.raises(fp.InputError, match=f"^task:{re.escape(message)}"):
        shop(old, new)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("a - 1 - 1 = 1", True), ("a + 2 * b == 4", True), ("(a + 1) / b >= 8", True),
        ("-a < -2.5", True), ("a != 3", False), ("not a > 3", True), ("a>3", False),
    ],
)  # fmt: skip
def test_conditions_in_tool_tasks_read_as_arithmetic_does(condition, holds):
    tools = [{"name": "t", "changes": ["a *= b", "b = 0"]}]
    task = {"init": ["a(3)", "b = 0.5"], "goal": [condition], "actions": tools}
    assert fp.validate(fp.parse_problem(json.dumps(task)), []).valid == holds


def test_a_variable_that_is_only_denied_means_there_is_none():
    blocked = shop('"cash(0.3)"', '"cash(0.3)", "blocked(acme, debt)"')
    assert fp.validate(blocked, ["buy lamp"]).missing == ("(available lamp)",)


def test_a_model_can_predict_values_and_derived_facts_follow():
    subject = RuleSubject(shop(), NEVER)
    world, wording = subject.world, subject.wording
    start = world.start()
    assert "cash = 0.3" in wording.situation(start)
    after = world.step(start, world.actions(start)[0])
    reply = wording.change(start, after).removeprefix("Now false:")
    assert wording.read_outcome(start, f"available lamp; {reply}") == after
    assert wording.read_outcome(start, "nothing. Now true: cash = plenty.") is None


def test_the_rules_reject_a_plan_on_values_that_a_model_made_up():
    model = Scripted(lambda prompt: " nothing. Now true: reserved lamp; stock lamp = 9.")
    result = fp.solve(shop(), "rap", model=model, world="model")
    assert (result.status, "the rules reject" in result.reason) == ("not_found", True)


def test_a_recording_shows_values_and_derived_facts():
    facts = fp.solve(shop(), record=True).search["facts"]
    assert {"(= (cash) 0.3)", "(= (cash) 0)", "(available lamp)"} <= set(facts)


def test_what_holds_only_facts_refuses_numbers_by_name():
    undeclared = shop('"actions": [', '"actions": [{"name": "beg"},')
    for attempt in (
        lambda: fp.solve(undeclared),
        lambda: fp.Knowledge(shop()),
        lambda: write_domain(shop().domain),
    ):
        with pytest.raises(fp.InputError, match="numeric fluents"):
            attempt()


def test_a_problem_without_numbers_loads_none_of_their_code():
    program = f"""
import sys, foreplan as fp
assert fp.solve(fp.load_problem({str(FERRY)!r}, {str(TWO_CARS)!r}))
print([m for m in sys.modules if m.endswith(("numeric", "valuation", "axioms", "kernels.entry"))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("needs", "more", "status"),
    [
        (["not poor"], {"derived": [{"name": "poor", "when": ["cash<10"]}]}, "unsolvable"),
        (["rich"], {"derived": [{"name": "rich", "when": ["cash>=2"]}]}, "solved"),
        (["cash > 1", "not cash<10"], {}, "unsolvable"),
        (["not cash<10"], {}, "unsolvable"),
        (["tries>=1"], {"init": ["tries>=1"]}, "solved"),
        (["env=prod", "not env=test"], {"init": ["env=prod"]}, "solved"),
    ],
)
def test_a_comparison_needs_no_spaces_in_a_task_that_counts(needs, more, status):
    go = {"name": "go", "parameters": ["app"], "pre": needs, "add": ["ok(?app)"]}
    task = {"init": ["cash(5)"], "goal": ["ok(web)"], "actions": [go]} | more
    assert fp.solve(parse_problem(json.dumps(task))).status == status


def test_a_cost_too_large_for_a_float_is_reported(tmp_path):
    problem = parse_problem(
        "(define (domain d) (:functions (x) (y))"
        " (:action square :effect (and (scale-up (x) (x)) (increase (y) 1))))",
        "(define (problem p) (:domain d) (:init (= (x) 2) (= (y) 0)) (:goal (= (y) 11))"
        " (:metric minimize (x)))",
    )
    fp.write_report(fp.solve(problem, "bfs", record=True), tmp_path / "page.html")
    assert "cost 3.23170060713e+616" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    "gain", ["decrease (total-cost) 5", "increase (total-cost) -5", "increase (total-cost) (y)"]
)
def test_a_negative_cost_is_a_gain_that_the_best_plan_collects(gain):
    rules = (
        "(:action go :effect (and (p) (increase (total-cost) 2)))"
        f"(:action claim :precondition (not (q)) :effect (and (q) ({gain})))"
    )
    result = fp.solve(small(rules, "(p)", "(= (y) -5)", "(:metric minimize (total-cost))"))
    assert (sorted(result.plan), result.cost, result.optimal) == (["(claim)", "(go)"], -3, True)


@pytest.mark.parametrize("needs", ["", "(< (total-cost) 11)"])
@pytest.mark.parametrize(("metric", "cost"), [("(:metric minimize (total-cost))", 12), ("", 1)])
def test_total_cost_may_start_at_any_value(needs, metric, cost):
    rules = f"(:action go :precondition (and {needs}) :effect (and (p) (increase (total-cost) 2)))"
    assert fp.solve(small(rules, "(p)", "(= (total-cost) 10)", metric)).cost == cost
    assert bool(fp.solve(small(rules, "(p)", "(= (total-cost) 11)", metric))) == (not needs)


def test_rounded_costs_prove_no_plan_the_cheapest():
    rules = (
        "(:action a :effect (and (p) (increase (total-cost) (/ 1 3))))"
        "(:action b :effect (and (p) (increase (total-cost) 0.33333333333333333)))"
    )
    problem = small(rules, "(p)", metric="(:metric minimize (total-cost))")
    for method in ("auto", "gats"):
        result = fp.solve(problem, method)
        assert (result.verified, result.optimal) == (True, False)
    result = fp.solve(problem, optimal=True)
    assert (result.status, "44 bits" in result.reason) == ("budget", True)


def test_large_costs_in_an_exact_proportion_still_give_a_proof():
    rules = (
        "(:action a :effect (and (p) (increase (total-cost) 2e20)))"
        "(:action b :effect (and (p) (increase (total-cost) 1e20)))"
    )
    result = fp.solve(small(rules, "(p)", metric="(:metric minimize (total-cost))"))
    assert (result.plan, result.optimal) == (["(b)"], True)


@pytest.mark.parametrize(
    ("init", "status", "noticed"),
    [
        ("cash(3)", "solved", False),
        ("cash = 3", "solved", False),
        ("cash = 0", "unsolvable", False),
        ("cash >= 1", "solved", False),
        ("money = 3", "unsolvable", True),
    ],
)
def test_a_comparison_in_a_task_of_plain_names_is_never_silently_a_name(
    monkeypatch, init, status, noticed
):
    said = []
    monkeypatch.setattr(tooltask, "notify", said.append)
    buy = {"name": "buy", "pre": ["cash >= 1"], "add": ["lamp"]}
    problem = parse_problem(json.dumps({"init": [init], "goal": ["lamp"], "actions": [buy]}))
    assert fp.solve(problem).status == status
    assert ['no value for "cash"' in notice for notice in said] == [True] * noticed
