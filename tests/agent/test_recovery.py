import json
import time
from dataclasses import replace

import pytest
from faults import World, random_task, stays_reachable
from scripted import Scripted

import foreplan as fp
from foreplan.agent import search
from foreplan.agent.search import Search
from foreplan.worlds.amended import AmendedTask


def task(actions, goal="goal", init="start", **faults):
    """Each action as `name: needs > adds / removes`, with an optional cost."""
    tools = []
    for text in actions:
        text, cost = text if isinstance(text, tuple) else (text, 1)
        name, rule = text.split(":")
        pre, effect = rule.split(">")
        add, _, delete = effect.partition("/")
        parts = {"pre": pre.split(), "add": add.split(), "del": delete.split()}
        tools.append({"name": name, "cost": cost, **parts})
    return {"init": init.split(), "goal": goal.split(), "actions": tools, **faults}


def test_the_drift_tasks(data, tmp_path):
    for line in (data / "tools" / "drift.jsonl").read_text().splitlines():
        given = json.loads(line)
        world, memory = World(given), tmp_path / given["id"]
        outcome = world.agent(memory=memory, approve=None, experiments=20).run(given["goal"])
        if given["id"] == "drift_hidden_delete":
            assert (outcome.status, outcome.verified, world.reached) == ("not_found", False, False)
            assert outcome.wrong_rules == {"step_1": "step_1 also removes auth"}
            world.reset()
            outcome = world.agent(memory=memory).run(given["goal"])
            assert len(world.calls) == given["real_optimal_length"]
        assert outcome.verified and world.reached, outcome.reason


def test_generated_faults_are_survived_and_no_success_is_false():
    solved = []
    for seed in range(100):
        world = World(given := random_task(seed), seed)
        outcome = world.agent(experiments=20).run(given["goal"])
        assert bool(outcome) == outcome.verified == world.reached
        assert {step.call for step in outcome.steps} >= set(world.calls)
        solved += [bool(outcome)] * stays_reachable(given)
    assert len(solved) > 50 and sum(solved) >= 0.99 * len(solved)


def test_the_kept_task_plans_as_cheaply_as_a_fresh_one(monkeypatch):
    plan, compared = Search.plan, []

    def price(rule):
        cost = float(rule.action.cost[0])
        return round(1000 * (cost + rule.surcharge(cost, 1.0) + rule.penalty))

    def both(self, question):
        kept = plan(self, replace(question, proof_work=10**8))
        if question.losses or question.forbids:
            return kept
        usable = [
            rule
            for rule in question.hypotheses
            if rule.only is not None or (rule.action.name,) not in question.barred
        ]
        actions = [
            {"name": str(at), "cost": price(rule)}
            | {"pre": [("" if on else "no ") + a[0] for a, on in rule.action.precondition]}
            | {
                key: [("" if on == way else "no ") + a[0] for a, on in rule.action.effect]
                for key, way in (("add", True), ("del", False))
            }
            for at, rule in enumerate(usable)
        ]
        names = {fact.removeprefix("no ") for action in actions for fact in action["pre"]}
        facts = question.state.facts
        init = [a[0] for a in facts] + [f"no {n}" for n in names if (n,) not in facts]
        fresh = {"init": init, "goal": [atom[0] for atom, _ in question.goal], "actions": actions}
        result = fp.solve(fp.parse_problem(json.dumps(fresh)), optimal=True)
        assert (kept is None) == (not result)
        if kept:
            compared.append(sum(price(move.rule) for move in kept) == result.cost)
        return kept

    monkeypatch.setattr(Search, "plan", both)
    for seed in range(40):
        World(given := random_task(seed), seed).agent(experiments=20).run(given["goal"])
    assert len(compared) > 80 and all(compared)


def test_a_surprise_keeps_the_ground_task(monkeypatch):
    grounded = []
    monkeypatch.setattr(search, "AmendedTask", lambda *a: grounded.append(a) or AmendedTask(*a))
    world = World(task(["a: start > goal", ("b: start > goal", 2)], real={"a": {"broken": True}}))
    agent = world.agent()
    assert agent.run(["goal"]).replans == 1
    assert len(grounded) == 1


def test_a_tool_that_has_only_failed_ranks_last_whatever_the_cost(tmp_path):
    given = task(["cheap: start > goal", ("dear: start > goal", 1e9)])
    world = World(given | {"real": {"cheap": {"broken": True}}})
    assert "cheap" in world.agent(memory=tmp_path / "m").run(["goal"]).wrong_rules
    assert world.calls == ["cheap", "dear"]
    world.reset()
    assert world.agent(memory=tmp_path / "m").run(["goal"])
    assert world.calls == ["dear"]


def test_a_tool_that_was_mended_is_tried_again_when_nothing_else_will_do(tmp_path):
    given = task(["only: start > goal"])
    broken = World(given | {"real": {"only": {"broken": True}}})
    outcome = broken.agent(memory=tmp_path / "m").run(["goal"])
    assert outcome.status == "not_found" and "only failed 4 times" in outcome.reason
    outcome = World(given).agent(memory=tmp_path / "m").run(["goal"])
    assert outcome and not outcome.wrong_rules


HIDDEN = task(
    ["work: start > goal", "login: > auth", "wipe: > wiped"], real={"work": {"pre": ["auth"]}}
)


def test_a_hidden_precondition_is_found_reported_and_remembered():
    agent = (world := World(HIDDEN)).agent(experiments=20, approve=None)
    assert agent.run(["goal"]).wrong_rules == {"work": "work also needs auth"}
    world.reset()
    assert agent.run(["goal"]).replans == 0
    assert world.calls == ["login", "work"]


@pytest.mark.parametrize("marks", [{"idempotent": False}, {"irreversible": True}])
def test_only_harmless_tools_are_called_as_experiments(marks):
    world = World(HIDDEN)
    tools = world.tools()[:1] + world.tools(**marks)[1:]
    outcome = fp.Agent(
        tools, world.observe, approve=lambda _: True, backoff=0, within=0, experiments=20
    ).run(["goal"])
    assert outcome.status == "not_found" and set(world.calls) == {"work"}


def test_by_default_it_names_its_suspects_and_tries_none():
    world = World(HIDDEN)
    assert "every failure lacked auth" in world.agent().run(["goal"]).reason
    assert set(world.calls) == {"work"}


def test_a_hidden_change_to_a_fact_that_no_rule_changes_is_planned_around():
    state = {"open(a)", "open(b)"}

    @fp.tool(requires=["open(?x)"], adds=["packed(?x)"])
    def pack_fast(x):
        state.symmetric_difference_update({f"open({x})", f"packed({x})"})

    @fp.tool(requires=["open(?x)"], adds=["packed(?x)"], cost=2)
    def pack(x):
        state.add(f"packed({x})")

    @fp.tool(requires=["open(?x)", "packed(?x)"], adds=["sent(?x)"])
    def send(x):
        state.add(f"sent({x})")

    agent = fp.Agent([pack_fast, pack, send], lambda: state, within=0)
    assert "pack_fast also removes open(?x)" in agent.run(["sent(a)"]).reason
    assert [step.call for step in agent.run(["sent(b)"]).steps] == ["pack(b)", "send(b)"]


def test_what_the_world_has_done_already_is_not_done_again():
    events = {1: {"pre": [], "add": ["paid"], "del": []}}
    actions = ["a: start > s", "pay: s > paid", "z: paid > goal"]
    world = World(task(actions, events=events))
    outcome = world.agent().run(["goal"])
    assert world.calls == ["a", "z"] and not outcome.wrong_rules


def test_going_in_circles_is_noticed_though_a_clock_ticks():
    real = {"a": {"del": ["y"]}, "b": {"del": ["x"]}}
    world = World(task(["a: > x", "b: > y"], goal="x y", real=real))
    agent = fp.Agent(world.tools(), lambda: [*world.state, f"clock({len(world.calls)})"], within=0)
    outcome = agent.run(["x", "y"])
    assert outcome.status == "loop" and "circles" in outcome.reason
    assert len(world.calls) < 12


def test_each_limit_stops_the_run_and_is_named():
    world = World(task(["a: start > s", "b: s > goal"]))
    outcome = world.agent().run(["goal"], max_steps=1)
    assert (outcome.status, outcome.reason) == ("budget", "the limit of 1 step was reached")
    assert [step.call for step in outcome.plan] == ["b"]

    slow = fp.tool(lambda: time.sleep(0.3), name="slow", adds=["goal"])
    outcome = fp.Agent([slow], list).run(["goal"], time_limit=0.2)
    assert outcome.status == "budget" and "time limit of 0.2 s" in outcome.reason
    assert "not known whether slow took effect" in outcome.reason

    unknown = fp.tool(lambda: None, name="unknown")
    outcome = fp.Agent([unknown], list, model=Scripted()).run(["goal"], max_calls=0)
    assert outcome.status == "budget" and "0 model calls" in outcome.reason


def test_an_observation_that_fails_is_retried_and_then_confirms_nothing():
    world, looks = World(task(["a: start > goal"])), []

    def observe():
        looks.append(1)
        if len(looks) != 2:
            raise OSError("down")
        return world.state

    outcome = fp.Agent(world.tools(), observe, backoff=0, within=0).run(["goal"])
    assert (outcome.status, outcome.verified, world.calls) == ("error", False, ["a"])
    assert "OSError: down" in outcome.reason


def test_a_goal_that_nothing_supplies_is_explained():
    world = World(task(["a: key > goal"]))
    outcome = world.agent().run(["goal"])
    assert outcome.status == "not_found" and "key" in outcome.reason and not world.calls
    with pytest.raises(fp.InputError, match='Did you mean "goal"'):
        world.agent().run(["gaol"])
