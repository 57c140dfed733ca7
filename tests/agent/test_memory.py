import shutil
import sqlite3
import subprocess
import sys

import pytest
from samples import ROOT
from sandbox import World
from scripted import Scripted

import foreplan as fp


class Services:
    def __init__(self):
        self.state, self.calls = {"built(api)", "built(web)"}, []

    @fp.tool(requires=["built(?service)"], adds=["tested(?service)"], idempotent=True)
    def run_tests(self, service: str):
        self.calls.append(f"test {service}")
        self.state.add(f"tested({service})")

    @fp.tool
    def deploy(self, service: str):
        """Deploy a service whose tests have passed."""
        self.calls.append(f"deploy {service}")
        if f"tested({service})" not in self.state:
            raise ValueError("untested")
        self.state.add(f"deployed({service})")

    def agent(self, **settings):
        settings = {"approve": lambda _: True, "within": 0, "experiments": 20} | settings
        return fp.Agent([self.run_tests, self.deploy], self.state.copy, **settings)


def believing(*statements):
    return Scripted(rate=lambda _, said: 0 if said[1:-1] in statements else -5 - ("(" in said))


RIGHT = ("needs tested(?service)", "adds deployed(?service)")


@pytest.mark.parametrize(
    ("can_sign", "calls"), [(True, ["sign(web)", "ship(web)"]), (False, ["ship(web)"])]
)
def test_a_draft_that_explains_old_failures_comes_before_one_that_does_not(can_sign, calls):
    world, asked = World("built(api)", "built(web)"), set()
    world.tool("sign(app)", requires=["built(?app)", "keyed"], adds=["signed(?app)"])
    world.tool("ship(app)", really={"adds": ["shipped(?app)"]}, idempotent=True)

    def rate(prompt, said):
        """Its first draft needs nothing, and the later ones a signature."""
        asked.add(prompt.plain())
        believed = ["adds shipped(?app)", *["needs signed(?app)"] * (len(asked) > 1)]
        return 0 if said[1:-1] in believed else -5 - ("(" in said)

    agent = world.agent(model=Scripted(rate=rate), answer=True)
    world.errors["ship"] = fp.NoEffect()
    assert not agent.run("shipped(api)")
    world.errors, world.calls = {}, []
    world.facts.update(["keyed"] * can_sign)
    assert agent.run("shipped(web)") and world.calls == calls


def test_the_second_run_needs_no_model_call(tmp_path):
    world, settings = Services(), {"model": believing(*RIGHT), "memory": tmp_path / "m"}
    first, second = (world.agent(**settings).run(f"deployed({s})") for s in ("api", "web"))
    assert [(one.llm_calls, one.steps[-1].source) for one in (first, second)] == [
        (1, "model"),
        (0, "logs"),
    ]
    assert world.calls == ["test api", "deploy api", "test web", "deploy web"]


def test_drafts_are_kept_until_the_goal_has_facts_that_they_never_saw(tmp_path):
    settings = {"model": believing(*RIGHT, "adds live(?service)"), "memory": tmp_path / "m"}
    goals = ["deployed(api)", "deployed(web)", "live(api)"]
    calls = [Services().agent(**settings).run(goal, dry_run=True).llm_calls for goal in goals]
    assert calls == [1, 0, 1]


@pytest.mark.parametrize("model", [None, believing("adds deployed(?service)"), believing()])
def test_a_tool_with_no_rules_is_learned_with_no_model_or_a_wrong_one(model):
    agent = (world := Services()).agent(model=model)
    assert agent.run("deployed(api)")
    world.calls.clear()
    assert agent.run("deployed(web)").llm_calls == 0
    assert world.calls == ["test web", "deploy web"]


def test_a_risky_tool_is_not_tried_on_a_guess_that_its_words_do_not_support():
    calls = []
    wipe = fp.tool(lambda x: calls.append(x), name="wipe")
    deploy = fp.tool(lambda x: calls.append(x), name="deploy", irreversible=True)
    outcome = fp.Agent([wipe, deploy], list, approve=lambda _: True, experiments=20).run(
        "deployed(api)"
    )
    assert outcome.status == "not_found" and not calls


def test_reversible_tools_with_no_rules_are_explored():
    state = {"user(ann)"}

    def one(x):
        state.update({"in"} if x == "ann" else ())

    def two(x):
        state.update({f"ready({x})"} if "in" in state else ())

    def three(x):
        state.update({f"live({x})"} if f"ready({x})" in state else ())

    tools = [fp.tool(f, irreversible=False, idempotent=True) for f in (three, two, one)]
    outcome = fp.Agent(tools, state.copy, backoff=0, within=0, experiments=40).run("live(api)")
    assert outcome, outcome.reason


def test_one_unlucky_failure_does_not_bar_a_learned_tool_for_good():
    state, luck = {"built(a)"}, iter([True, False, True])

    @fp.tool(idempotent=True, irreversible=False)
    def deploy(x):
        state.update([f"deployed({x})"] * next(luck))

    agent = fp.Agent([deploy], state.copy, backoff=0, within=0, experiments=1)
    assert agent.run("deployed(a)")
    state.update(["built(b)", "tuesday"])
    assert [step.status for step in agent.run("deployed(b)").steps] == ["no_effect", "done"]


def test_a_flaky_step_is_tried_again_before_a_learned_need_is_skipped():
    agent = (world := Services()).agent(backoff=0)
    assert agent.run("deployed(api)")
    test, luck = agent.tools[0].function, iter([False, True])
    agent.tools[0].function = lambda service: next(luck) and test(service)
    world.calls.clear()
    assert agent.run("deployed(web)") and world.calls == ["test web", "deploy web"]


def test_a_goal_in_words_is_approved_before_anything_runs():
    world, model = Services(), believing("adds tested(web)")
    agent = world.agent(model=model, approve=None)
    outcome = agent.run("please test the web service")
    assert (outcome.pending.kind, outcome.goal, world.calls) == ("goal", ["tested(web)"], [])
    assert "Deploy" not in model.asked[0].prompt.plain()
    outcome = agent.run("please test the web service", approved=outcome.pending)
    assert (outcome.status, outcome.llm_calls, world.calls) == ("solved", 0, ["test web"])
    assert world.agent(model=model, approve=lambda _: False).run("test web").status == "denied"
    assert world.agent(model=believing()).run("make tea").status == "not_found"


def test_the_memory_gives_the_same_rules_as_its_export(tmp_path, cli):
    with Services().agent(memory=tmp_path / "m.db") as agent:
        assert agent.run(["deployed(api)", "deployed(web)"])
        assert agent.export(tmp_path / "log.jsonl") == 4
    for source in "log.jsonl", "m.db":
        assert cli("learn", source, "--out", f"{source}.pddl").returncode == 0
    text = (tmp_path / "m.db.pddl").read_text()
    assert text == (tmp_path / "log.jsonl.pddl").read_text() and "(deployed ?x1)" in text


def test_processes_share_a_memory(tmp_path):
    program = """
import sys, foreplan as fp
state = set()
mark = fp.tool(lambda x: state.add(f"marked({x})"), name="mark", adds=["marked(?x)"])
for number in range(25):
    assert fp.Agent([mark], state.copy, memory="m").run(f"marked({sys.argv[1]}{number})")
"""
    running = [subprocess.Popen([sys.executable, "-c", program, n], cwd=tmp_path) for n in "abc"]
    assert [process.wait(120) for process in running] == [0, 0, 0]
    assert fp.Agent([], list, memory=tmp_path / "m").export(tmp_path / "log") == 75


def test_a_long_lived_agent_learns_from_the_others(tmp_path):
    mine = Services().agent(memory=tmp_path / "m")
    assert mine.run("deployed(web)", dry_run=True).plan[-1].source == "guess"
    Services().agent(memory=tmp_path / "m").run("deployed(api)")
    assert mine.run("deployed(web)", dry_run=True).plan[-1].source == "logs"


def test_calls_of_an_earlier_version_of_a_tool_are_passed_over(tmp_path):
    Services().agent(memory=tmp_path / "m").run("deployed(api)")
    deploy = fp.tool(lambda service, region: None, name="deploy")
    agent = fp.Agent([deploy], lambda: ["region(eu)"], memory=tmp_path / "m", experiments=1)
    outcome = agent.run("deployed(web)", dry_run=True, arguments={"region": "eu"})
    assert outcome.plan[0].source == "guess"


def test_a_memory_of_version_1_opens(tmp_path):
    """It has a draft, a finished run, and a crash in the middle of deploy(web)."""
    shutil.copy(ROOT / "tests" / "stored" / "memory-1.sqlite", tmp_path / "m")
    world = Services()
    world.state.add("tested(web)")
    agent = world.agent(memory=tmp_path / "m", approve=None)
    outcome = agent.run("deployed(web)")
    assert [step.status for step in outcome.steps] == ["done", "interrupted"]
    assert (outcome.pending.kind, outcome.plan[0].source) == ("repeat", "logs")
    assert len(agent.knowledge.drafts["deploy"]) == 1


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("not a database, but long enough to be taken for one")
    with sqlite3.connect(tmp_path / "shop") as other:
        other.execute("CREATE TABLE orders (id)")
    for name in "text", "shop":
        before = (tmp_path / name).read_bytes()
        with pytest.raises(fp.InputError, match="an agent's memory"):
            Services().agent(memory=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
