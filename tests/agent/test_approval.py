"""Promise 5: no means no, and a yes covers only what was shown."""

import json
import os
import pty
import subprocess
import sys

import pytest
from sandbox import World
from scripted import Scripted

import foreplan as fp

GARDEN = """
import foreplan as fp
facts = {"nest(hedge)"}
def observe():
    return facts
@fp.tool(adds=["trimmed(?plant)"], removes=["nest(?plant)"])
def trim(plant: str, height: int, wet: bool = False):
    print("trimming", repr(height), wet)
    facts.symmetric_difference_update({f"trimmed({plant})", f"nest({plant})"})
@fp.tool
def mulch(plant: str):
    print("mulching")
    facts.add(f"mulched({plant})")
"""
TRIM = ["--goal", "trimmed(hedge)", "--argument", "height=2"]
MULCH = ["--goal", "mulched(hedge)", "--experiments", "1", "--yes"]


def orchard():
    world = World("standing(oak)", "standing(elm)")
    world.tool("fell(tree)", removes=["standing(?tree)"], irreversible=True)
    return world


def test_a_request_shows_the_call_its_reason_and_its_effects():
    request = orchard().agent().run(["not standing(oak)"]).pending
    assert (request.kind, request.tool, request.arguments) == ("step", "fell", {"tree": "oak"})
    assert str(request) == "fell(oak): it is irreversible. It would do -standing(oak)"


@pytest.mark.parametrize("marks", [{}, {"irreversible": False}, {"irreversible": True}])
def test_a_refusal_bars_a_longer_route_to_the_effect_and_its_first_steps(marks):
    world = orchard()
    world.tool("hire_digger", adds=["digger"])
    world.tool("uproot(tree)", requires=["digger"], removes=["standing(?tree)"], cost=4, **marks)
    outcome = world.agent(answer=lambda r: r.tool != "fell").run(["not standing(oak)"])
    assert (outcome.status, world.calls, world.questions) == ("denied", [], [("step", "fell(oak)")])


def test_a_refusal_bars_other_arguments_with_the_same_effect():
    world = World("saw(big)", "saw(small)", "standing(oak)")
    rules = {"requires": ["saw(?saw)"], "removes": ["standing(?tree)"]}
    world.tool("fell(tree, saw)", **rules, irreversible=True)
    assert world.agent(answer=False).run(["not standing(oak)"]).status == "denied"
    assert (len(world.asked), world.calls) == (1, [])


def test_a_refusal_leaves_a_route_with_other_effects():
    world = orchard()
    world.tool("buy_lamp", adds=["lamp"], cost=30)
    world.tool("read_by_lamp", requires=["lamp"], adds=["read"])
    world.tool("clear_view", adds=["daylight"], irreversible=True)
    world.tool("read_by_day", requires=["daylight"], adds=["read"])
    assert world.agent(answer=False).run(["read"])
    assert (world.calls, world.questions) == (
        ["buy_lamp", "read_by_lamp"],
        [("step", "clear_view")],
    )


def test_a_refusal_holds_when_the_run_is_resumed(tmp_path):
    world = World()
    world.tool("cut", adds=["open"], irreversible=True)
    world.tool("pry", adds=["open"], cost=2)
    world.tool("enter", requires=["open"], adds=["inside"])
    world.tool("climb", adds=["inside"], cost=50, irreversible=True)
    first = world.agent(memory=tmp_path / "m", answer=lambda r: {"cut": False}.get(r.tool))
    stopped = first.run(["inside"])
    assert world.agent(memory=tmp_path / "m").run(["inside"], approved=stopped.pending)
    assert (world.calls, world.questions) == (["climb"], [("step", "cut"), ("step", "climb")])


def test_a_refusal_ends_with_its_run():
    world, answers = orchard(), iter([False, True])
    agent = world.agent(answer=lambda _: next(answers))
    assert [agent.run(["not standing(oak)"]).status for _ in range(2)] == ["denied", "solved"]


def test_an_approval_covers_a_single_call():
    world, goal = orchard(), ["not standing(oak)", "not standing(elm)"]
    agent = world.agent()
    first = agent.run(goal).pending
    second = agent.run(goal, approved=first).pending
    assert world.calls == [first.subject] and second.subject != first.subject
    assert agent.run(goal, approved=second) and world.calls == [first.subject, second.subject]


def auction():
    world = World("price(vase, 20)", "weather(fine)")
    really = {"adds": ["won(?lot)"]}
    rules = {"requires": ["price(?lot, ?price)"], "adds": ["won(?lot)"], "irreversible": True}
    world.tool("bid(lot)", really=really, **rules)
    return world


def raise_price(world):
    world.facts = world.facts - {"price(vase, 20)"} | {"price(vase, 900)"}


def test_an_approval_lapses_when_what_the_call_goes_by_changes_before_the_resume():
    agent = (world := auction()).agent()
    shown = agent.run(["won(vase)"]).pending
    raise_price(world)
    again = agent.run(["won(vase)"], approved=shown).pending
    assert (shown.conditions, again.conditions) == (("price(vase, 20)",), ("price(vase, 900)",))
    assert world.calls == [] and agent.run(["won(vase)"], approved=again)


def test_an_approval_lapses_when_the_world_changes_while_the_approver_thinks():
    world = auction()
    agent = world.agent(answer=lambda r: raise_price(world) or "price(vase, 20)" in r.conditions)
    assert (agent.run(["won(vase)"]).status, world.calls, len(world.asked)) == ("denied", [], 2)


def test_an_approval_lapses_when_the_call_would_take_more_away():
    world = World("standing(oak)")
    world.tool("fell(tree)", removes=["standing(?tree)", "nest(?tree)"], irreversible=True)
    agent = world.agent()
    shown = agent.run(["not standing(oak)"]).pending
    world.facts.add("nest(oak)")
    again = agent.run(["not standing(oak)"], approved=shown).pending
    assert "-nest(oak)" in again.effects and world.calls == []


def test_an_approval_outlasts_a_change_that_has_nothing_to_do_with_it():
    agent = (world := auction()).agent()
    shown = agent.run(["won(vase)"]).pending
    world.facts |= {"weather(wet)", "price(clock, 5)"}
    assert agent.run(["won(vase)"], approved=shown) and world.calls == ["bid(vase)"]


@pytest.mark.parametrize(("depth", "calls"), [(1, [1]), (9, [])])
def test_an_approval_covers_only_the_optional_arguments_that_were_shown(depth, calls):
    world, received = World(), []

    @fp.tool(adds=["dug"], irreversible=True)
    def dig(depth: int = 0):
        received.append(depth)
        world.facts.add("dug")

    agent = world.agent(dig)
    shown = agent.run(["dug"], arguments={"depth": 1}).pending
    agent.run(["dug"], arguments={"depth": depth}, approved=shown)
    assert received == calls


def test_an_approval_does_not_cover_the_call_with_another_secret():
    world = World()
    world.tool("rekey(password)", adds=["rekeyed"], irreversible=True)
    agent = world.agent()
    shown = agent.run(["rekeyed"], arguments={"password": "first-choice"}).pending
    outcome = agent.run(["rekeyed"], arguments={"password": "another"}, approved=shown)
    assert (outcome.status, world.calls) == ("needs_approval", [])


def wiring():
    world = World("power")
    world.tool("cut_power", requires=["power"], removes=["power"])
    world.tool("rewire", requires=["not power"], adds=["rewired"], irreversible=True)
    world.tool("restore_power", adds=["power"])
    return world


@pytest.mark.parametrize("goal", [["rewired"], ["rewired", "power"]])
@pytest.mark.parametrize(
    ("answer", "status", "calls"),
    [
        (None, "needs_approval", []),
        (False, "denied", []),
        (True, "solved", ["cut_power", "rewire", "restore_power"]),
    ],
)
def test_a_later_step_is_asked_about_before_a_fact_is_taken_away(goal, answer, status, calls):
    world, made = wiring(), []
    outcome = world.agent(answer=lambda _: made.extend(world.calls) or answer).run(goal)
    assert (outcome.status, world.calls, made) == (status, calls, [])
    assert world.questions == [("step", "rewire")] and "power" in world.facts


def test_approvals_that_are_asked_in_advance_add_up_across_resumes():
    world = wiring()
    world.tool("restore_power", adds=["power"], irreversible=True)
    agent = world.agent()
    second = agent.run(["rewired"], approved=agent.run(["rewired"]).pending).pending
    assert (second.subject, world.calls) == ("restore_power", [])
    assert agent.run(["rewired"], approved=second)
    assert world.calls == ["cut_power", "rewire", "restore_power"]


def test_a_step_that_takes_nothing_away_is_made_before_a_later_question():
    world = orchard()
    world.tool("mark(tree)", adds=["marked(?tree)"])
    world.tool("fell(tree)", requires=["marked(?tree)"], adds=["logs(?tree)"], irreversible=True)
    assert world.agent().run(["logs(oak)"]).pending.subject == "fell(oak)"
    assert world.calls == ["mark(oak)"]


@pytest.mark.parametrize(
    ("marks", "questions"),
    [({}, [("guess", "frame(map)")]), ({"irreversible": False}, [])],
)
def test_a_step_on_a_models_draft_is_a_guess_unless_its_tool_is_reversible(marks, questions):
    world = World("print(map)")
    world.tool("frame(picture)", really={"adds": ["framed(?picture)"]}, **marks)
    model = Scripted(
        rate=lambda _, said: 0 if "adds framed(?picture)" in said else -5 - ("(" in said)
    )
    outcome = world.agent(model=model, answer=True).run(["framed(map)"])
    assert outcome and (outcome.steps[0].source, world.questions) == ("model", questions)
    assert all("draft" in request.reason for request in world.asked)


def pharmacy(successes, *facts, **marks):
    """Each drug in the logs was checked before it was dispensed."""
    world = World("drug(new)", *facts)
    world.tool("dispense(drug)", really={"adds": ["dispensed(?drug)"]}, **marks)
    agent = world.agent()
    for number in range(successes):
        before = [f"drug(d{number})", f"checked(d{number})"]
        agent.knowledge.observe(before, f"dispense(d{number})", [*before, f"dispensed(d{number})"])
    return world, agent


@pytest.mark.parametrize("marks", [{}, {"irreversible": False}])
def test_doing_without_what_five_successes_all_had_is_a_guess(marks):
    world, agent = pharmacy(5, **marks)
    request = agent.run(["dispensed(new)"]).pending
    assert (request.kind, world.calls) == ("guess", [])
    assert "does without checked(new), which 5 logged successes had" in request.reason


@pytest.mark.parametrize(("successes", "facts"), [(4, []), (5, ["checked(new)"])])
def test_with_fewer_successes_or_with_the_fact_it_is_no_guess(successes, facts):
    world, agent = pharmacy(successes, *facts, irreversible=False)
    assert agent.run(["dispensed(new)"]) and (world.calls, world.asked) == (["dispense(new)"], [])


@pytest.fixture
def garden(tmp_path, cli):
    (tmp_path / "garden.py").write_text(GARDEN)
    return lambda *flags: cli("run", "garden.py", "--json", *flags)


def test_a_command_is_resumed_with_an_argument_and_then_with_yes(garden):
    lacking = garden("--goal", "trimmed(hedge)", "--yes")
    assert (lacking.returncode, json.loads(lacking.stdout)["status"]) == (1, "needs_input")
    assert "--argument" in lacking.stderr and "trimming" not in lacking.stderr
    asking = garden(*TRIM)
    assert json.loads(asking.stdout)["pending"]["reason"] == "it takes away nest(hedge)"
    assert "--yes" in asking.stderr and "trimming" not in asking.stderr
    done = garden(*TRIM, "--argument", "trim.wet=true", "--yes")
    assert done.returncode == 0 and "trimming 2 True" in done.stderr


def test_yes_does_not_override_keep(garden):
    done = garden(*TRIM, "--yes", "--keep", "nest(hedge)")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (1, "not_found")
    assert "trimming" not in done.stderr


def test_an_argument_without_a_value_is_bad_input(garden):
    done = garden("--goal", "trimmed(hedge)", "--argument", "height")
    assert done.returncode == 2 and "NAME=VALUE" in done.stderr


def test_no_flag_covers_a_guess(garden):
    done = garden(*MULCH, "--repeat")
    assert (done.returncode, json.loads(done.stdout)["pending"]["kind"]) == (1, "guess")
    assert "mulching" not in done.stderr and "--yes" not in done.stderr


def test_a_guess_is_approved_in_a_terminal(tmp_path):
    (tmp_path / "garden.py").write_text(GARDEN)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    command = [sys.executable, "-m", "foreplan", "run", "garden.py", *MULCH]
    with open(keyboard), open(terminal) as stdin:
        done = subprocess.run(
            command, stdin=stdin, capture_output=True, text=True, cwd=tmp_path, timeout=60
        )
    assert (done.returncode, done.stderr.count("Go ahead?")) == (0, 1)


def test_a_pending_request_that_was_used_is_spent():
    world = World("queue(mail)")
    world.tool("purge(queue)", removes=["queue(?queue)"], irreversible=True)
    agent = world.agent()
    request = agent.run(["not queue(mail)"]).pending
    assert agent.run(["not queue(mail)"], approved=request)
    world.facts.add("queue(mail)")
    assert agent.run(["not queue(mail)"], approved=request).status == "needs_approval"


def test_a_thing_called_a_token_is_shown_by_the_name_that_the_goal_gives_it():
    world = World("token(ci)", "token(prod)")
    world.tool("revoke(name)", removes=["token(?name)"], irreversible=True)
    request = world.agent().run(["not token(ci)"]).pending
    assert request.subject == "revoke(ci)"
    assert not world.agent().run(["not token(prod)"], approved=request) and not world.calls


def test_an_approval_that_always_lapses_ends_the_run():
    world = World()
    world.tool("buy", requires=["price(?price)"], adds=["bought"], irreversible=True)
    agent = world.agent(answer=True, observe=lambda: [f"price({len(world.asked)})"])
    assert (agent.run(["bought"]).status, len(world.asked), world.calls) == ("loop", 4, [])
