"""Goal-directed grounding leaves out nothing that a plan or a proof needs."""

import json

import computed
import naive
import pytest
from adl import adl_texts
from hypothesis import HealthCheck, given, settings
from samples import FERRY, TWO_CARS
from sparse import walked_problem

import foreplan as fp
from foreplan.strips import joins, scope
from foreplan.strips.check import check
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan


@pytest.fixture
def backward(monkeypatch):
    """Small problems too are ground from their goal."""
    monkeypatch.setattr(scope, "_lead", lambda problem: float("inf"))


def steps_of(task):
    return {task.step(operator) for operator in range(len(task))}


FEATURES = {
    "strips": {"formulas": False, "numeric": False, "derived": False},
    "adl": {"formulas": True, "numeric": False, "derived": False},
    "numeric": {"formulas": False, "numeric": True, "derived": False},
    "derived": {"formulas": True, "numeric": False, "derived": True},
    "all": {"formulas": True, "numeric": True, "derived": True},
}
SEEDS = range(60)


@pytest.mark.parametrize("kind", FEATURES)
def test_a_plan_without_its_irrelevant_steps_is_a_plan_and_no_worse(backward, kind):
    dropped = kept = 0
    for seed in SEEDS:
        problem, walk = walked_problem(seed, **FEATURES[kind])
        task = GroundTask(problem, goal_directed=True)
        relevant = steps_of(task)
        shorter = [step for step in walk if step in relevant]
        before, after = check(problem, walk), check(problem, shorter)
        assert (before.valid, after.valid) == (True, True), seed
        worse = after.cost < before.cost if problem.objective.maximize else after.cost > before.cost
        assert not worse, seed
        outcome = find_plan(task, work=300_000, proof_work=0)
        if outcome.plan is None:
            assert not outcome.proved, seed
        else:
            assert check(problem, map(task.step, outcome.plan)), seed
        dropped, kept = dropped + len(walk) - len(shorter), kept + len(shorter)
    assert min(dropped, kept) > len(SEEDS)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(naive.problems)
def test_least_cost_equals_a_naive_searchs(backward, problem):
    result, least = fp.solve(problem), naive.least_cost(problem)
    assert result.cost == (least if least is None else float(least))
    assert result.optimal or result.status == "unsolvable"


def test_least_cost_under_adl_equals_a_naive_searchs(backward):
    for seed in range(60):
        result = fp.solve(problem := fp.parse_problem(*adl_texts(seed)))
        assert result.cost == naive.least_cost(problem)
        assert result.optimal or result.status == "unsolvable"


@pytest.mark.parametrize("numeric", [False, True])
def test_the_best_metric_with_derived_facts_equals_a_naive_searchs(backward, numeric):
    for seed in range(100, 125):
        _, problem, graph = computed.computed_problem(seed, numeric=numeric, derived=True)
        result, best = fp.solve(problem), computed.best_metric(problem, graph)
        if best != "unbounded":
            assert result.cost == (best if best is None else float(best))
        assert (result.optimal or result.status == "unsolvable") == (best != "unbounded")


# In each, `prepare` meets no need directly, and yet the best plan takes it before `act`.
INDIRECT = {
    "it undoes the condition of a harmful effect": (
        "(not (q))", "(and (g) (when (q) (not (p))))", "(and (g) (p))"),
    "it undoes the condition of an assignment": (
        "(not (q))", "(and (g) (when (q) (decrease (x) 1)))", "(and (g) (>= (x) 1))"),
    "it turns the comparison of a harmful effect": (
        "(decrease (x) 1)", "(and (g) (when (> (x) 0) (not (p))))", "(and (g) (p))"),
    "it undoes the premise of an implication": (
        "(not (q))", "(g)", "(and (g) (imply (q) (not (p))))"),
    "it undoes what a fact is derived from": ("(not (q))", "(g)", "(and (g) (not (d)))"),
    "it lowers an amount": (
        "(decrease (y) 1)", "(and (g) (decrease (x) (y)))", "(and (g) (>= (x) 1))"),
    "it lowers what a negative factor will scale": (
        "(decrease (x) 2)", "(and (g) (scale-up (x) -1))", "(and (g) (>= (x) 1))"),
    "it gives a value to a fluent that a step adds to": (
        "(assign (z) 0)", "(and (g) (increase (z) 1))", "(g)"),
    "it lowers a fluent with a negative factor": (
        "(decrease (x) 2)", "(g)", "(and (g) (> (* (slope) (x)) 0))"),
    "it lowers a divisor": ("(decrease (x) 0.5)", "(g)", "(and (g) (> (/ 1 (x)) 1))"),
    "it adds a negative amount": ("(increase (x) (slope))", "(g)", "(and (g) (< (x) 1))"),
    "it improves the metric": ("(decrease (total-cost) 3)", "(g)", "(g)"),
}  # fmt: skip


@pytest.mark.parametrize("how", INDIRECT)
def test_a_step_that_helps_indirectly_is_relevant(backward, how):
    preparation, effect, goal = INDIRECT[how]
    problem = fp.parse_problem(
        "(define (domain d) (:predicates (p) (q) (d) (g) (ready))"
        " (:functions (x) (y) (z) (slope)) (:derived (d) (q))"
        " (:action prepare :precondition (and (not (ready)) (not (g)))"
        f" :effect (and (ready) {preparation}))"
        f" (:action act :precondition (not (g)) :effect {effect}))",
        "(define (problem t) (:init (p) (q) (= (x) 1) (= (y) 1) (= (slope) -1))"
        f" (:goal {goal}) (:metric minimize (total-cost)))",
    )
    assert fp.solve(problem).plan == ["(prepare)", "(act)"]


def test_a_quantified_variable_may_have_the_name_of_an_effects(backward):
    problem = fp.parse_problem(
        """(define (domain d) (:predicates (key ?k) (spare ?k) (open ?k))
          (:action cut :parameters (?k) :precondition (spare ?k) :effect (key ?k))
          (:action unlock :precondition (exists (?k) (key ?k))
            :effect (forall (?k) (open ?k))))""",
        "(define (problem t) (:objects a b) (:init (spare a)) (:goal (open b)))",
    )
    assert fp.solve(problem).plan == ["(cut a)", "(unlock)"]


def couriers(size, goal, typed=True):
    """Any van can take any parcel of its depot, and any parcel can be insured for any town."""

    def declared(**kinds):
        return " ".join(f"?{v} - {kind}" if typed else f"?{v}" for v, kind in kinds.items())

    def action(name, needs, changes, **kinds):
        tests = "" if typed else " ".join(f"({kind} ?{v})" for v, kind in kinds.items())
        return (
            f"(:action {name} :parameters ({declared(**kinds)})"
            f" :precondition (and {needs} {tests}) :effect (and {changes}))"
        )

    cargo = {"p": "parcel", "v": "van", "t": "town"}
    domain = f"""(define (domain couriers) (:types parcel van town)
      (:predicates (at ?x ?t) (in ?p ?v) (insured ?p ?t) (fragile ?p) (parcel ?x) (van ?x)
        (town ?x))
      {action("drive", "(at ?v ?a)", "(not (at ?v ?a)) (at ?v ?b)", v="van", a="town", b="town")}
      {action("load", "(at ?p ?t) (at ?v ?t)", "(not (at ?p ?t)) (in ?p ?v)", **cargo)}
      {action("drop", "(in ?p ?v) (at ?v ?t)", "(not (in ?p ?v)) (at ?p ?t)", **cargo)}
      {action("insure", "(fragile ?p)", "(insured ?p ?t)", p="parcel", t="town")})"""
    names = {
        kind: [f"{kind[0]}{n}" for n in range(count)]
        for kind, count in (("parcel", size), ("van", 2), ("town", 10))
    }
    init = [
        f"(at {name} t{n % 10})" for kind in ("parcel", "van") for n, name in enumerate(names[kind])
    ]
    init += [f"(fragile {name})" for name in names["parcel"][::2]]
    init += [] if typed else [f"({kind} {name})" for kind in names for name in names[kind]]
    objects = " ".join(f"{' '.join(some)} - {kind}" for kind, some in names.items())
    return fp.parse_problem(
        domain, f"(define (problem t) (:objects {objects}) (:init {' '.join(init)}) (:goal {goal}))"
    )


@pytest.mark.parametrize("typed", [True, False])
def test_the_size_of_the_task_does_not_grow_with_objects_that_the_goal_cannot_need(typed):
    goal = "(and (at p2 t5) (insured p2 t5))"
    small, large = (GroundTask(couriers(n, goal, typed), goal_directed=True) for n in (1500, 4000))
    assert steps_of(small) == steps_of(large)
    assert {step[1] for step in steps_of(large)} == {"p2", "v0", "v1"}
    result = fp.solve(large.problem, optimal=True)
    assert (result.cost, result.optimal, result.verified) == (5, True, True)


def test_past_the_limit_on_ground_actions_the_goal_still_decides(monkeypatch):
    monkeypatch.setattr(joins, "MAX_ROWS", 2000)
    problem = couriers(100, "(at p2 t5)")
    assert fp.solve(problem).cost == 4
    with pytest.raises(fp.InputError, match="limit of 2,000 ground actions"):
        fp.solve(problem, "bfs")


def test_a_small_problem_is_not_analysed():
    assert GroundTask(couriers(5, "(at p2 t5)"), goal_directed=True).relevance is None


@pytest.mark.parametrize(
    "problem",
    [
        lambda: couriers(4, "(and (insured p1 t5) (insured p3 t5))"),
        lambda: couriers(4, "(and (at p1 t5) (at p1 t6))"),
        lambda: couriers(4, "(not (fragile p2))", typed=False),
        lambda: fp.parse_problem(
            "(define (domain d) (:predicates (g) (a ?x) (b ?x) (c ?x) (e ?x))"
            " (:action go :parameters (?x) :precondition (and (a ?x) (b ?x) (c ?x)) :effect (g))"
            " (:action make :parameters (?x) :precondition (e ?x) :effect (c ?x)))",
            "(define (problem t) (:objects k m) (:init (a k) (b m)) (:goal (g)))",
        ),
        lambda: fp.parse_problem(
            FERRY.read_text(), TWO_CARS.read_text().replace("(at taxi south) ", "")
        ),
    ],
)
def test_the_reason_for_no_plan_is_the_one_that_the_whole_task_gives(backward, problem):
    result = fp.solve(problem())
    assert (result.status, result.reason) == ("unsolvable", fp.solve(problem(), "gats").reason)


def test_a_reason_does_not_blame_a_need_that_was_never_followed(backward, monkeypatch):
    monkeypatch.setattr(scope, "_QUICK", 0)
    problem = fp.parse_problem(
        """(define (domain d) (:predicates (sent) (stamp ?s) (licence) (sealed) (paper ?s))
          (:action send :parameters (?s) :precondition (and (stamp ?s) (sealed)) :effect (sent))
          (:action print :parameters (?s) :precondition (paper ?s) :effect (stamp ?s))
          (:action seal :precondition (licence) :effect (sealed)))""",
        "(define (problem t) (:objects a) (:init (paper a)) (:goal (sent)))",
    )
    assert "(send ?s) needs (sealed); (seal) needs (licence)" in fp.solve(problem).reason


def workshop(*others):
    """Melting and casting go round in a circle, and never make the third ingot."""
    tools = [
        {"name": "melt", "pre": ["ingots >= 1"], "changes": ["ingots -= 1", "drops += 9"]},
        {"name": "cast", "pre": ["drops >= 9"], "changes": ["ingots += 1", "drops -= 9"]},
        {"name": "forge", "pre": ["ingots >= 3", "cash >= 1"], "add": ["axe"]},
        *others,
    ]
    init = ["ingots = 2", "drops = 0", "cash = 5", "logs = 0"]
    return fp.parse_problem(json.dumps({"init": init, "goal": ["axe"], "actions": tools}))


def test_steps_that_only_move_numbers_the_wrong_way_do_not_hold_up_a_proof():
    fell = {"name": "fell", "changes": ["logs += 1", "cash -= 1"]}
    burn = {"name": "burn", "pre": ["logs >= 1"], "changes": ["logs -= 1"]}
    assert fp.solve(workshop(fell, burn), time_limit=5).status == "unsolvable"


def test_a_recording_shows_the_steps_that_cannot_help_too():
    fell = {"name": "fell", "changes": ["logs += 1"]}
    buy = {"name": "buy", "pre": ["cash >= 1"], "changes": ["ingots += 1", "cash -= 1"]}
    result = fp.solve(workshop(fell, buy), record=True)
    assert result.plan == ["(buy)", "(forge)"]
    assert "(fell)" in json.dumps(result.search["edges"])


def test_each_call_is_ground_once():
    for seed in range(40):
        task = GroundTask(walked_problem(seed, **FEATURES["strips"])[0])
        assert len(steps_of(task)) == len(task)
    paths = fp.parse_problem(
        "(define (domain d) (:predicates (path ?a ?b)) (:action join :parameters (?a ?b ?c)"
        " :precondition (and (path ?a ?b) (path ?b ?c)) :effect (path ?a ?c)))",
        "(define (problem t) (:objects a b c d e)"
        " (:init (path a b) (path b c) (path c d) (path d e)) (:goal (path a e)))",
    )
    assert len(GroundTask(paths)) == 10  # Three of the five, in their order.
