"""Promises 4 and 6: no effect happens twice, and the agent never breaks into a call."""

import asyncio
import math
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sandbox import World

import foreplan as fp

GOAL = ["invited(mira)"]
PATIENCE = 30
"""Seconds after which a test that has gone wrong gives up. A passing test never waits so long."""


def post_room(**options):
    """Three ways to invite somebody: two couriers of one tool, and another tool."""
    world = World("courier(bike)", "courier(van)")
    rules = {"requires": ["courier(?courier)"], "adds": ["invited(?guest)"]}
    world.tool("send(guest, courier)", **rules, **options)
    world.tool("phone(guest)", adds=["invited(?guest)"], cost=5)
    return world


@settings(max_examples=25)
@given(st.floats(0, 9.9), st.sampled_from([None, OSError("reset")]))
def test_an_effect_that_shows_within_the_limit_takes_a_single_call(delay, error):
    world = post_room()
    world.delays["send"], world.errors["send"] = delay, error
    outcome = world.agent().run(GOAL)
    assert [step.status for step in outcome.steps] == ["done"] and outcome.verified
    assert (world.calls, world.asked) == (["send(mira, bike)"], [])


@pytest.mark.parametrize(
    ("of_tool", "of_agent", "status"),
    [
        ({}, {}, "needs_approval"),
        ({"within": 90}, {}, "solved"),
        ({}, {"within": 90}, "solved"),
        ({"within": 5}, {"within": 90}, "needs_approval"),
        ({"within": 0}, {"within": 90}, "needs_approval"),
    ],
)
def test_the_within_of_a_tool_comes_before_the_agents(of_tool, of_agent, status):
    world = post_room(**of_tool)
    world.delays["send"] = 60
    assert world.agent(**of_agent).run(GOAL).status == status
    assert world.calls == ["send(mira, bike)"]


def test_a_tool_that_was_quick_before_is_still_waited_for():
    world = post_room()
    agent = world.agent()
    assert agent.run(["invited(ivo)"])
    world.delays["send"] = 8
    assert agent.run(GOAL) and world.calls == ["send(ivo, bike)", "send(mira, bike)"]


def test_an_idempotent_call_is_waited_for_too():
    world = post_room(idempotent=True)
    world.delays["send"] = 8
    assert world.agent().run(GOAL) and world.calls == ["send(mira, bike)"]


@pytest.mark.parametrize(
    ("answer", "status", "calls"),
    [(None, "needs_approval", 1), (False, "denied", 1), (True, "solved", 2)],
)
def test_another_route_to_an_open_effect_needs_a_repeat_approval(answer, status, calls):
    world = post_room()
    world.idle.add("send(mira, bike)")
    outcome = world.agent(answer=answer).run(GOAL)
    assert (outcome.status, len(world.calls)) == (status, calls)
    assert [request.kind for request in world.asked] == ["repeat"]
    assert "send(mira, bike)" in world.asked[0].reason


def test_a_reversible_tool_is_not_repeated_unasked_while_its_call_is_open():
    world = post_room(irreversible=False)
    world.idle.add("send")
    assert world.agent().run(GOAL).pending.kind == "repeat" and len(world.calls) == 1


def test_an_effect_that_shows_after_the_stop_is_credited_to_its_call(tmp_path):
    world = post_room()
    world.delays["send"] = 3600
    stopped = world.agent(memory=tmp_path / "m").run(GOAL)
    world.clock.sleep(3600)
    outcome = world.agent(memory=tmp_path / "m").run(GOAL, approved=stopped.pending)
    assert outcome and [(s.call, s.status) for s in outcome.steps] == [("send(mira, bike)", "done")]
    assert world.calls == ["send(mira, bike)"] and outcome.wrong_rules == {}


def test_an_open_call_stays_open_however_long_ago_it_was_made(tmp_path):
    world = post_room()
    world.errors["send"] = OSError()
    world.agent(memory=tmp_path / "m", answer=False).run(GOAL)
    world.clock.sleep(10**8)
    assert world.agent(memory=tmp_path / "m").run(GOAL).pending.kind == "repeat"
    assert world.calls == ["send(mira, bike)"]


def test_an_open_call_does_not_hold_back_the_same_tool_on_another_object():
    world = post_room()
    world.errors["send(mira, bike)"] = OSError()
    agent = world.agent()
    assert agent.run(GOAL).pending.kind == "repeat"
    assert agent.run(["invited(ivo)"]) and world.calls[1:] == ["send(ivo, bike)"]


def test_no_effect_closes_the_call_so_that_other_routes_are_taken_unasked():
    world = post_room()
    world.errors["send"] = fp.NoEffect("nobody is free")
    outcome = world.agent().run(GOAL)
    assert outcome and (world.calls[-1], world.asked) == ("phone(mira)", [])
    assert outcome.steps[0].status == "no_effect" and "nobody is free" in outcome.steps[0].error
    assert "wait" not in [event.kind for event in outcome.timeline]


@pytest.mark.parametrize(("delay", "status"), [(5, "solved"), (math.inf, "denied")])
def test_an_object_that_is_not_ready_is_not_made_again_elsewhere(delay, status):
    world, made = World(), []

    @fp.tool(
        requires=["zone(?zone)"],
        adds=["label(?result, ?label)", "ready(?result)", "place(?result, ?zone)"],
    )
    def provision(label: str, zone: str) -> str:
        made.append({"id": f"v{len(made)}", "label": label, "place": zone})
        return made[-1]["id"]

    def observe(start=world.clock.now):
        volumes = [volume | {"ready": world.clock.now > start + delay} for volume in made]
        return {"zone": ["east", "north", "west"], "volume": volumes}

    agent = world.agent(provision, observe=observe, answer=False)
    outcome = agent.run(["label(?volume, scratch)", "ready(?volume)"])
    assert (outcome.status, len(made)) == (status, 1)


def wet_paint(**marks):
    """Sanding takes the paint off, which its rule does not say."""
    world = World()
    world.tool("paint", adds=["painted"], **marks)
    world.tool("sand", requires=["painted"], adds=["smooth"], really={"removes": ["painted"]})
    return world


def test_an_effect_that_was_undone_is_not_made_again_unasked():
    world = wet_paint()
    outcome = world.agent().run(["painted", "smooth"])
    assert (outcome.status, world.calls) == ("needs_approval", ["paint", "sand"])
    assert world.questions == [("repeat", "paint")]


@pytest.mark.parametrize("marks", [{"irreversible": False}, {"idempotent": True}])
def test_a_harmless_effect_that_was_undone_is_made_again(marks):
    world = wet_paint(**marks)
    assert world.agent().run(["painted", "smooth"]) and world.calls == ["paint", "sand", "paint"]


def test_the_next_run_does_not_make_again_what_a_failed_run_has_made():
    world = wet_paint()
    assert (agent := world.agent(answer=False)).run(["painted", "smooth"]).status == "denied"
    assert agent.run(["painted", "smooth"]).status == "denied"
    assert world.calls == ["paint", "sand"]


def test_a_goal_that_was_solved_is_pursued_afresh():
    world = wet_paint()
    agent = world.agent()
    assert agent.run(["painted"])
    world.facts.clear()
    assert agent.run(["painted"]) and (world.calls, world.asked) == (["paint", "paint"], [])


def test_a_plan_by_declared_rules_may_make_the_same_call_twice():
    world = World()
    world.tool("fill", adds=["full"])
    world.tool("water(bed)", requires=["full"], removes=["full"], adds=["wet(?bed)"])
    assert world.agent().run(["wet(roses)", "wet(beans)"]) and world.calls.count("fill") == 2


def test_an_agent_waits_for_the_call_that_another_is_making_with_other_arguments(tmp_path):
    world = World("voucher(a)", "voucher(b)")
    started, waiting = threading.Event(), threading.Event()

    @fp.tool(
        requires=["voucher(?code)"], removes=["voucher(?code)"], adds=["seat"], irreversible=False
    )
    def redeem(code: str):
        world.calls.append(code)
        world.facts.remove(f"voucher({code})")
        started.set()
        assert waiting.wait(PATIENCE)
        world.facts.add("seat")

    def run(**more):
        with world.agent(redeem, memory=tmp_path / "m", **more) as agent:
            return agent.run(["seat"])

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(run)
        assert started.wait(PATIENCE)
        second = run(on_event=lambda event: event.kind in ("wait", "stop") and waiting.set())
    assert first.result() and second and (len(world.calls), world.asked) == (1, [])


@pytest.mark.parametrize(
    ("options", "is_async", "is_callers"),
    [
        ({}, False, True),
        ({"timeout": math.inf}, False, True),
        ({"timeout": PATIENCE}, False, False),
        ({}, True, False),
    ],
)
def test_a_sync_tool_gets_a_thread_only_with_a_timeout_or_arun_and_never_an_alarm(
    options, is_async, is_callers
):
    def alarm():
        return signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)[0] > 0

    world, seen = World(), []

    @fp.tool(adds=["mixed"], **options)
    def mix():
        seen.append((threading.current_thread(), alarm()))
        world.facts.add("mixed")

    agent = world.agent(mix)
    assert asyncio.run(agent.arun(["mixed"])) if is_async else agent.run(["mixed"])
    assert [(thread is threading.current_thread(), state) for thread, state in seen] == [
        (is_callers, alarm())
    ]


def test_the_time_limit_lets_a_call_end_and_then_puts_back_what_was_taken(monkeypatch):
    world = World("lid_on")
    monkeypatch.setattr("foreplan.core.deadline.monotonic", world.clock.time)
    world.tool("lift_lid", removes=["lid_on"])
    world.tool("season", requires=["stirred", "not lid_on"], adds=["seasoned"])
    world.tool("cover", adds=["lid_on"])

    @fp.tool(requires=["not lid_on"], adds=["stirred"])
    def stir():
        world.clock.sleep(600)
        world.facts.add("stirred")

    outcome = world.agent(stir).run(["seasoned"], time_limit=60)
    assert (outcome.status, world.facts) == ("budget", {"lid_on", "stirred"})
    assert world.calls == ["lift_lid", "cover"]


class Dimmer:
    """A call that outlives its time-out, until the test lets it end."""

    def __init__(self, **marks):
        self.world, self._release, self._threads = World("bright"), threading.Event(), []

        @fp.tool(adds=["dim"], removes=["bright"], timeout=0.02, within=0, **marks)
        def lower():
            self._threads.append(threading.current_thread())
            try:
                self._release.wait(PATIENCE)
            finally:
                self.world.facts.symmetric_difference_update({"dim", "bright"})

        self.world.tools["lower"] = lower
        self.world.tool("draw_blinds", adds=["dim"], cost=5, idempotent=True)
        self.world.tool("hum", adds=["music"])

    def end(self):
        self._release.set()
        for thread in self._threads:
            thread.join(PATIENCE)
        return len(self._threads)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("idempotent", [False, True])
def test_a_call_that_outlives_its_timeout_stops_the_run_and_runs_to_its_end(idempotent, is_async):
    dimmer, goal = Dimmer(idempotent=idempotent), ["dim", "not bright"]
    agent = dimmer.world.agent(answer=True)
    outcome = asyncio.run(agent.arun(goal)) if is_async else agent.run(goal)
    assert (outcome.status, outcome.verified) == ("error", False)
    assert "still running" in outcome.reason and dimmer.world.facts == {"bright"}
    assert dimmer.end() == 1 and dimmer.world.facts == {"dim"}
    assert agent.run(goal) and (dimmer.end(), dimmer.world.calls) == (1, [])


@pytest.mark.parametrize(
    ("goal", "status", "calls"),
    [("dim", "error", []), ("bright", "error", []), ("music", "solved", ["hum"])],
)
def test_a_call_that_is_still_running_holds_back_only_the_goals_that_it_touches(
    goal, status, calls, tmp_path
):
    dimmer = Dimmer(idempotent=True)
    first, second = (dimmer.world.agent(memory=tmp_path / "m", answer=True) for _ in range(2))
    assert first.run(["dim", "not bright"]).status == "error"
    outcome = second.run([goal])
    assert (dimmer.end(), outcome.status, dimmer.world.calls) == (1, status, calls)


def test_an_async_call_is_cancelled_at_its_timeout_and_stays_open():
    world, cancelled = World(), threading.Event()

    @fp.tool(adds=["uploaded"], timeout=0.1)
    async def upload():
        world.calls.append("upload")
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.set()
            raise

    outcome = world.agent(upload).run(["uploaded"])
    assert (outcome.steps[0].status, outcome.pending.kind) == ("timeout", "repeat")
    assert cancelled.wait(PATIENCE) and world.calls == ["upload"]


def test_a_call_that_another_agent_closes_after_our_observation_is_not_made_again(tmp_path):
    world = World()
    world.tool("wire", adds=["wired"])
    world.delays["wire"] = 60
    first = world.agent(memory=tmp_path / "m")
    assert first.run(["wired"]).status == "needs_approval"

    def close_it(event):
        if event.kind == "plan":
            world.clock.sleep(0.5)
            assert first.run(["wired"])

    world.clock.now = 1059.9
    world.tool("thank", requires=["wired"], adds=["thanked"])
    assert world.agent(memory=tmp_path / "m", on_event=close_it).run(["thanked"])
    assert world.calls == ["wire", "thank"]


def test_a_goal_is_not_confirmed_while_another_agent_is_undoing_it(tmp_path):
    world, started, noticed = World("online"), threading.Event(), threading.Event()

    @fp.tool(removes=["online"])
    def halt():
        started.set()
        assert noticed.wait(PATIENCE)
        world.facts.clear()

    def run(goal, **settings):
        with fp.Agent([halt], world.observe, memory=tmp_path / "m", **settings) as agent:
            return agent.run([goal])

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(run, "not online")
        assert started.wait(PATIENCE)
        outcome = run("online", on_event=lambda _: noticed.set())
    assert other.result() and outcome.status == "not_found"


def test_an_idempotent_call_that_lost_its_reply_is_waited_for():
    world = World()
    world.tool("card", adds=["paid"], idempotent=True)
    world.tool("bank", adds=["paid"], cost=2)
    world.errors["card"], world.delays["card"] = TimeoutError(), 3
    assert world.agent().run(["paid"]) and world.calls == ["card"]


def test_a_flag_that_two_calls_set_on_the_side_makes_neither_a_repeat():
    world = World()
    world.tool("edit(page)", adds=["edited(?page)", "dirty"])
    world.errors["edit(a)"] = OSError()
    agent = world.agent()
    assert agent.run(["edited(a)"]).pending.kind == "repeat"
    assert agent.run(["edited(b)"])
