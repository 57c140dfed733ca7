"""The state equation refutes only goals that are out of reach."""

import tracemalloc
from itertools import product
from random import Random

import computed
from naive import tool_task

import foreplan as fp
from foreplan.strips.balance import conflict, shortage
from foreplan.strips.ground import GroundTask


def trades(seed):
    """Steps that exchange three goods, some without asking whether there is enough."""
    random, tools = Random(seed), []
    for number in range(4):
        given, got = random.sample("abc", 2)
        price = random.choice([1, 2, 3, 1.5])
        enough = random.choice([f">= {price}", f">= {price}", f"> {price - 1}", "> 0", ">= -1"])
        pre = [f"{given} {enough}", *random.choice([[], [f"{got} < 4"]])]
        changes = [f"{given} -= {price}", f"{got} += {random.choice([1, 1, 2])}"]
        add = random.choice([[], ["done"]])
        tools.append({"name": f"t{number}", "pre": pre, "changes": changes, "add": add})
    compared = random.choice(["a >=", "a >", "a + b >=", "b - c >", "4 - c >"])
    goal = [f"{compared} {random.randint(1, 6)}", *random.choice([[], ["done"]])]
    return tool_task([f"{good} = {random.randint(0, 3)}" for good in "abc"], goal, *tools)


def test_a_shortage_is_claimed_only_where_a_naive_search_finds_no_plan():
    refuted = solvable = 0
    for problem in map(trades, range(300)):
        if graph := computed.state_graph(problem, 200):
            has_plan = any(computed.at_goal(problem, state) for state in graph)
            is_short = shortage(GroundTask(problem)) is not None
            assert not (has_plan and is_short)
            refuted, solvable = refuted + is_short, solvable + has_plan
    assert min(refuted, solvable) > 40


def test_inequalities_that_are_said_to_conflict_have_no_small_solution():
    random, conflicts = Random(0), 0
    for _ in range(300):
        rows = [{at: random.randint(-3, 3) for at in (-1, 0, 1, 2)} for _ in range(4)]
        if (places := conflict(rows)) is not None:
            conflicts += 1
            for x, y, z in product(range(6), repeat=3):
                sums = [row[-1] + row[0] * x + row[1] * y + row[2] * z for row in rows]
                assert min(sums[place] for place in places) < 0
    assert 50 < conflicts < 250


def smithy(drops):
    """Wood never runs out, so neither do the states."""
    return tool_task(
        [f"drops = {drops}", "ingots = 0", "wood = 0"],
        ["sword"],
        {"name": "fell", "changes": ["wood += 1"]},
        {"name": "cast", "pre": ["drops >= 9"], "changes": ["drops -= 9", "ingots += 1"]},
        {"name": "melt", "pre": ["ingots > 0"], "changes": ["drops += 9", "ingots -= 1"]},
        {"name": "forge", "pre": ["ingots >= 2", "wood >= 1"], "add": ["sword"],
         "changes": ["ingots -= 2", "wood -= 1"]},
    )  # fmt: skip


def test_too_little_of_one_thing_is_proved_among_endless_states():
    assert fp.solve(smithy(18), time_limit=5).cost == 4
    result = fp.solve(smithy(17), time_limit=5)
    assert (result.status, result.reason) == (
        "unsolvable",
        "the goal (sword) cannot be reached: at the start (drops) is 17, and however often each "
        "step is taken, the amounts do not add up",
    )


def test_the_reason_names_what_is_scarce_even_where_a_search_could_visit_every_state():
    buy = {"name": "buy", "changes": ["cash -= 4.5", "bags += 1"], "pre": ["cash >= 0"]}
    reason = fp.solve(tool_task(["cash = 19", "bags = 0"], ["bags >= 5", "cash >= 0"], buy)).reason
    assert "(cash) is 19" in reason


def test_the_proof_gives_up_soon_on_thousands_of_fluents_that_one_step_changes():
    items = [f"i{n}" for n in range(2000)]
    problem = fp.parse_problem(
        "(define (domain d) (:functions (stock ?i) (cash))"
        " (:action sale :precondition (forall (?i) (>= (stock ?i) 1))"
        " :effect (and (increase (cash) 5) (forall (?i) (decrease (stock ?i) 1))))"
        " (:action sell :parameters (?i) :precondition (>= (stock ?i) 1)"
        " :effect (and (decrease (stock ?i) 1) (increase (cash) 1))))",
        f"(define (problem p) (:objects {' '.join(items)}) (:goal (>= (cash) 3))"
        f" (:init (= (cash) 0) {' '.join(f'(= (stock {item}) 2)' for item in items)}))",
    )
    ground = GroundTask(problem)
    tracemalloc.start()
    try:
        assert shortage(ground) is None
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()
