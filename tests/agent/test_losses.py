"""Promises 1 and 3: the agent calls only what the goal needs, and keeps everything else."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sandbox import Crash, World

import foreplan as fp


def kiln(**marks):
    """Firing needs the vent open, which its rule does not say."""
    world = World("glazed(vase)", "mould(jug)", "alarm_on")
    really = {"requires": ["vented"]}
    world.tool("fire(pot)", adds=["fired(?pot)"], really=really, idempotent=True)
    world.tool("vent", adds=["vented"], idempotent=True)
    world.tool(
        "smash(pot)", requires=["mould(?pot)"], removes=["mould(?pot)"], idempotent=True, **marks
    )
    world.tool("mute", removes=["alarm_on"], idempotent=True, **marks)
    return world


@pytest.mark.parametrize("marks", [{}, {"irreversible": False}])
def test_by_default_only_the_failing_call_is_made_and_the_suspects_are_named(marks):
    world = kiln(**marks)
    outcome = world.agent(answer=True).run(["fired(vase)"])
    assert (outcome.status, set(world.calls), world.asked) == ("not_found", {"fire(vase)"}, [])
    assert "every failure lacked" in outcome.reason and "vented" in outcome.reason


def test_an_experiment_that_only_adds_a_fact_is_made_unasked():
    world = kiln()
    assert world.agent(experiments=10).run(["fired(vase)"]) and world.asked == []
    assert world.calls[-2:] == ["vent", "fire(vase)"]
    assert {"mould(jug)", "alarm_on"} <= world.facts


def test_an_experiment_that_takes_a_fact_away_needs_approval():
    world = World("alarm_on")
    world.tool("fire", adds=["fired"], idempotent=True)
    world.tool("mute", removes=["alarm_on"], idempotent=True)
    world.idle.add("fire")
    outcome = world.agent(experiments=10).run(["fired"])
    assert (set(world.calls), world.questions) == ({"fire"}, [("guess", "mute")])
    assert "takes away alarm_on" in outcome.pending.reason


@pytest.mark.parametrize("keep", [[], ["alarm_on"]])
def test_a_reversible_experiment_takes_a_fact_away_unasked_unless_it_is_kept(keep):
    world = World("alarm_on")
    world.tool("fire", adds=["fired"], idempotent=True)
    world.tool("mute", removes=["alarm_on"], idempotent=True, irreversible=False)
    world.idle.add("fire")
    world.agent(experiments=10).run(["fired"], keep=keep)
    assert (world.calls.count("mute"), world.asked) == (0 if keep else 1, [])


@pytest.mark.parametrize("experiments", [0, 1, 3])
def test_experiments_is_the_most_calls_on_a_guess(experiments):
    world = World()
    for number in range(6):
        world.tool(f"lever{number}", irreversible=False, idempotent=True)
    outcome = world.agent(experiments=experiments).run(["gate_open"])
    assert (outcome.status, len(world.calls)) == ("not_found", experiments)


def aquarium(**marks):
    world = World("murky(tank)", "fish(tank)")
    world.tool("bleach(tank)", removes=["murky(?tank)", "fish(?tank)"], **marks)
    return world


def test_a_long_route_with_no_loss_comes_before_a_short_cut():
    world = aquarium()
    world.tool("fit_filter(tank)", adds=["filter(?tank)"], cost=1000)
    world.tool("pump(tank)", requires=["filter(?tank)"], removes=["murky(?tank)"], cost=1000)
    assert world.agent(answer=True).run(["not murky(tank)"])
    assert (world.calls, world.asked) == (["fit_filter(tank)", "pump(tank)"], [])


@pytest.mark.parametrize(
    ("answer", "status", "calls"),
    [(None, "needs_approval", []), (False, "denied", []), (True, "solved", ["bleach(tank)"])],
)
def test_the_only_route_asks_about_its_loss(answer, status, calls):
    world = aquarium()
    outcome = world.agent(answer=answer).run(["not murky(tank)"])
    assert (outcome.status, world.calls) == (status, calls)
    assert [(r.kind, r.reason) for r in world.asked] == [("step", "it takes away fish(tank)")]


@pytest.mark.parametrize(
    ("marks", "goal"),
    [({}, ["not fish(tank)"]), ({"irreversible": False}, [])],
)
def test_a_loss_that_the_goal_or_the_tool_allows_is_expected(marks, goal):
    world = aquarium(**marks)
    assert world.agent().run(["not murky(tank)", *goal]) and world.calls == ["bleach(tank)"]


def test_removing_a_fact_that_does_not_hold_is_no_loss():
    world = aquarium()
    world.facts.remove("fish(tank)")
    assert world.agent().run(["not murky(tank)"]) and world.calls == ["bleach(tank)"]


@pytest.mark.parametrize(
    ("fact", "goal", "call"),
    [
        ("channel(news)", "channel(film)", "tune(news, film)"),
        ("stage(essay, draft)", "stage(essay, final)", "advance(essay, draft, final)"),
        ("raw(egg)", "boiled(egg)", "boil(egg)"),
    ],
)
def test_the_goals_own_object_gets_a_new_value_or_is_used_up_unasked(fact, goal, call):
    world = World(fact)
    old = ["channel(?old)"]
    world.tool("tune(old, new)", requires=old, removes=old, adds=["channel(?new)"])
    old = ["stage(?text, ?old)"]
    world.tool("advance(text, old, new)", requires=old, removes=old, adds=["stage(?text, ?new)"])
    world.tool(
        "boil(food)", requires=["raw(?food)"], removes=["raw(?food)"], adds=["boiled(?food)"]
    )
    assert world.agent().run([goal]) and (world.calls, world.facts) == ([call], {goal})


def test_using_up_an_object_that_is_not_the_goals_asks():
    world = World("wooden(chair)")
    fuel = ["wooden(?thing)"]
    world.tool("burn(thing)", requires=fuel, removes=fuel, adds=["warm"])
    outcome = world.agent().run(["warm"])
    assert (outcome.pending.subject, world.calls) == ("burn(chair)", [])
    assert outcome.pending.reason == "it takes away wooden(chair)"


@pytest.mark.parametrize("fact", ["online(main)", "online"])
def test_a_fact_that_appears_unforeseen_during_a_call_is_not_the_runs_to_take(fact):
    world = World()
    world.tool("check(db)", adds=["checked(?db)"], really={"adds": ["checked(?db)", fact]})
    world.tool("halt", removes=[fact])
    world.tool("migrate(db)", requires=["checked(?db)", f"not {fact}"], adds=["migrated(?db)"])
    outcome = world.agent().run(["migrated(main)"])
    assert (outcome.status, world.calls) == ("needs_approval", ["check(main)"])


def test_what_the_run_itself_has_added_is_used_up_unasked():
    world = World("tree(ash)")
    world.tool("prune(tree)", requires=["tree(?tree)"], adds=["twigs(?tree)"])
    world.tool("burn(tree)", requires=["twigs(?tree)"], removes=["twigs(?tree)"], adds=["warm"])
    assert world.agent().run(["warm"]) and world.calls == ["prune(ash)", "burn(ash)"]


def test_a_goal_fact_that_held_at_the_start_makes_its_object_the_goals():
    world = World("owner(c1, ivo)", "owner(c2, mira)", "dirty(c1)", "dirty(c2)")
    world.tool(
        "wash(coat)", requires=["dirty(?coat)"], removes=["dirty(?coat)"], adds=["dry(?coat)"]
    )
    assert world.agent().run(["owner(?coat, mira)", "dry(?coat)"]) and world.calls == ["wash(c2)"]


def ward():
    world = World("assigned(monitor1, bed1)")
    used, spare = ["assigned(?device, ?bed)"], ["spare(?device)"]
    world.tool("assign(device, bed)", requires=spare, removes=spare, adds=used, irreversible=False)
    world.tool("withdraw(device, bed)", requires=used, removes=used, adds=spare)
    return world


def test_anothers_resource_is_not_taken_unasked_when_no_new_one_can_be_had():
    world = ward()

    @fp.tool(adds=["spare(?result)"])
    def order_monitor() -> str:
        raise fp.NoEffect("sold out")

    outcome = world.agent(order_monitor).run(["assigned(?device, bed2)"])
    assert (outcome.pending.subject, world.calls) == ("withdraw(monitor1, bed1)", [])
    assert outcome.pending.reason == "it takes away assigned(monitor1, bed1)"


def test_a_new_resource_comes_before_anothers():
    world = ward()

    @fp.tool(adds=["spare(?result)"], cost=500)
    def order_monitor() -> str:
        world.facts.add("spare(monitor2)")
        return "monitor2"

    assert world.agent(order_monitor).run(["assigned(?device, bed2)"])
    assert (world.calls, world.asked) == (["assign(monitor2, bed2)"], [])


def test_a_side_effect_that_was_seen_counts_as_a_loss_from_then_on():
    world = World("wool(scarf)", "wool(sock)", "soft(scarf)", "soft(sock)")
    really = {"removes": ["soft(?item)"]}
    world.tool("boil(item)", requires=["wool(?item)"], adds=["clean(?item)"], really=really)
    agent = world.agent()
    assert agent.run(["clean(sock)"]).wrong_rules == {"boil": "boil also removes soft(?item)"}
    assert agent.run(["clean(scarf)"]).pending.reason == "it takes away soft(scarf)"
    assert world.calls == ["boil(sock)"]


@pytest.mark.parametrize("for_the_agent", [False, True])
@pytest.mark.parametrize("marks", [{}, {"irreversible": False}, {"irreversible": True}])
def test_nothing_overrides_keep(marks, for_the_agent):
    world, keep = aquarium(**marks), {"keep": ["fish(tank)"]}
    agent = world.agent(answer=True, experiments=10, **(keep if for_the_agent else {}))
    outcome = agent.run(["not murky(tank)"], **({} if for_the_agent else keep))
    assert (outcome.status, world.calls, world.asked) == ("not_found", [], [])
    assert "fish(tank)" in outcome.reason


def test_the_keep_of_a_run_ends_with_it():
    world = aquarium(irreversible=False)
    agent = world.agent()
    assert not agent.run(["not murky(tank)"], keep=["fish(tank)"])
    assert agent.run(["not murky(tank)"])


@pytest.mark.parametrize(("goal", "calls"), [(["a"], ["eat(a)"]), (["a", "b"], [])])
def test_keeping_some_object_lets_all_but_the_last_go(goal, calls):
    world = World("biscuit(a)", "biscuit(b)")
    world.tool("eat(biscuit)", removes=["biscuit(?biscuit)"])
    outcome = world.agent().run([f"not biscuit({name})" for name in goal], keep=["biscuit(?some)"])
    assert (bool(outcome), world.calls) == (bool(calls), calls)


def test_keeping_a_fact_from_every_object_chooses_the_other_route():
    world = World()
    world.tool("hurry(job)", adds=["done(?job)", "flawed(?job)"])
    world.tool("take_care(job)", adds=["done(?job)"], cost=9)
    assert world.agent().run(["done(roof)"], keep=["not flawed(?any)"])
    assert world.calls == ["take_care(roof)"]


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_run_stops_as_soon_as_what_it_must_keep_does_not_hold(from_the_start):
    world = World() if from_the_start else World("dry")
    world.tool("drill", adds=["hole"], really={"removes": ["dry"]})
    world.tool("hang", requires=["hole"], adds=["hung"])
    outcome = world.agent().run(["hung"], keep=["dry"])
    assert (outcome.status, world.calls) == ("not_found", [] if from_the_start else ["drill"])
    assert "dry must be kept" in outcome.reason


@settings(max_examples=40)
@given(
    st.sets(st.sampled_from("abcd")),
    st.lists(st.tuples(*[st.sets(st.sampled_from("abcdg"), max_size=2)] * 3), max_size=5),
)
def test_no_state_breaks_keep_and_only_what_a_step_requires_is_lost_unasked(start, rules):
    world, states = World("a", *start), []
    for number, (requires, adds, removes) in enumerate(rules):
        parts = {"requires": sorted(requires), "adds": sorted(adds | {f"did{number}"})}
        world.tool(f"step{number}", removes=sorted(removes), **parts)
    agent = world.agent(on_event=lambda _: states.append(world.observe()))
    outcome = agent.run(["g"], keep=["a"])
    assert all("a" in state for state in states) and bool(outcome) == ("g" in world.facts)
    used = {fact for call in world.calls for fact in rules[int(call[-1])][0]}
    assert start - world.facts <= used


def plumbing(**marks):
    world = World("water_on")
    world.tool("shut_off", requires=["water_on"], removes=["water_on"])
    world.tool("swap_tap", requires=["not water_on"], adds=["tap_new"], **marks)
    world.tool("turn_on", adds=["water_on"], idempotent=True)
    return world


REPAIR = ["shut_off", "swap_tap", "turn_on"]


@pytest.mark.parametrize("goal", [["tap_new"], ["tap_new", "water_on"]])
def test_a_fact_that_is_taken_away_is_put_back_unasked(goal):
    world = plumbing()
    assert world.agent().run(goal) and world.calls == REPAIR


def test_keep_bars_taking_a_fact_away_even_for_a_while():
    world = plumbing()
    outcome = world.agent(answer=True).run(["tap_new"], keep=["water_on"])
    assert (outcome.status, world.calls) == ("not_found", [])


@pytest.mark.parametrize(
    ("error", "status"), [(fp.NoEffect(), "not_found"), (OSError(), "needs_approval")]
)
def test_a_run_that_has_to_stop_first_puts_the_fact_back(error, status):
    world = plumbing()
    world.errors["swap_tap"] = error
    outcome = world.agent().run(["tap_new"])
    assert (outcome.status, world.facts) == (status, {"water_on"})
    assert [call for call in world.calls if call != "swap_tap"] == ["shut_off", "turn_on"]


def test_a_fact_that_cannot_be_put_back_is_reported_and_the_run_is_not_solved():
    world = plumbing()
    world.errors["turn_on"] = OSError("stuck")
    outcome = world.agent().run(["tap_new"])
    assert (outcome.status, outcome.verified, world.facts) == ("not_found", False, {"tap_new"})
    assert "water_on could not be put back" in outcome.reason


@pytest.mark.parametrize(("steps", "status", "calls"), [(2, "budget", []), (3, "solved", REPAIR)])
def test_a_fact_is_taken_away_only_with_enough_steps_left_to_put_it_back(steps, status, calls):
    world = plumbing()
    assert (world.agent().run(["tap_new"], max_steps=steps).status, world.calls) == (status, calls)


def test_a_resumed_run_puts_back_what_was_taken_before_the_crash(tmp_path):
    def crash(event):
        if event.kind == "step":
            raise Crash

    world = plumbing()
    with world.agent(memory=tmp_path / "m", on_event=crash) as agent, pytest.raises(Crash):
        agent.run(["tap_new"])
    assert world.facts == set()
    with world.agent(memory=tmp_path / "m") as agent:
        assert agent.run(["tap_new"]) and world.calls == REPAIR


@pytest.mark.parametrize("during", ["shut_off", "swap_tap"])
def test_a_resumed_run_puts_a_fact_back_after_a_crash_inside_a_call(during, tmp_path):
    world = plumbing()
    world.errors[during], world.delays[during] = Crash(), 0
    with world.agent(memory=tmp_path / "m") as agent, pytest.raises(Crash):
        agent.run(["tap_new"])
    with world.agent(memory=tmp_path / "m") as agent:
        assert agent.run(["tap_new"]) and world.calls == REPAIR


def test_a_run_that_went_blind_after_taking_a_fact_puts_it_back_when_resumed():
    world, outage = plumbing(), [True]

    def observe():
        if world.calls and outage:
            raise OSError("no signal")
        return world.observe()

    agent = world.agent(observe=observe)
    assert agent.run(["tap_new"]).status == "error" and world.calls == ["shut_off"]
    outage.clear()
    assert agent.run(["tap_new"]) and world.calls == REPAIR


def test_a_fact_is_put_back_when_the_call_that_took_it_raised():
    world = plumbing()
    world.errors["shut_off"], world.delays["shut_off"] = OSError("reset"), 3
    assert world.agent().run(["tap_new"]) and world.calls == REPAIR


def test_a_fact_that_was_never_there_is_not_put_back():
    world = plumbing()
    world.facts.clear()
    assert world.agent().run(["tap_new"]) and world.calls == ["swap_tap"]


@pytest.mark.parametrize("can_create", [False, True])
def test_one_file_among_several_is_no_value_to_replace(can_create):
    world = World("file(thesis)", "file(photos)")
    world.tool(
        "rename(old, new)", requires=["file(?old)"], adds=["file(?new)"], removes=["file(?old)"]
    )
    if can_create:
        world.tool("touch(new)", adds=["file(?new)"], cost=3)
    outcome = world.agent().run(["file(notes)"])
    expected = ("solved", ["touch(notes)"]) if can_create else ("needs_approval", [])
    assert (outcome.status, world.calls) == expected


def test_a_declared_removal_that_was_once_missed_still_counts():
    world = World("tape(1)", "tape(2)")
    rule = {"requires": ["tape(?tape)"], "adds": ["room"], "removes": ["tape(?tape)"]}
    world.tool("erase(tape)", really={"removes": []}, **rule)
    agent = world.agent(answer=lambda request: len(world.asked) == 1 or None)
    assert "does not remove" in agent.run(["room"]).wrong_rules["erase"]
    world.facts.discard("room")
    assert agent.run(["room"], keep=["tape(1)", "tape(2)"]).status == "not_found"
    assert "takes away" in agent.run(["room"]).pending.reason and len(world.calls) == 1


def test_what_successes_had_by_chance_is_named_and_not_supplied():
    world = World(*[f"subscribed({n})" for n in range(6)])
    world.tool("bill(user)", adds=["billed(?user)"])
    world.tool("subscribe(user)", adds=["subscribed(?user)"], idempotent=True)
    agent = world.agent()
    assert all(agent.run([f"billed({n})"]) for n in range(6))
    world.errors["bill"] = fp.NoEffect()
    for user in 7, 8:
        assert f"lacked subscribed({user})" in agent.run([f"billed({user})"]).reason
    assert not any(call.startswith("subscribe") for call in world.calls)


def pump():
    world = World("running")
    world.tool("halt", requires=["running"], removes=["running"])
    world.tool("service", requires=["not running"], adds=["serviced"])
    world.tool("restart", adds=["running"])
    return world


def test_a_fact_is_put_back_before_an_error_of_the_callers_code_is_raised():
    def listen(event):
        if event.step and event.step.tool == "halt":
            raise OSError("the log is full")

    world = pump()
    with pytest.raises(OSError, match="log is full"):
        world.agent(on_event=listen).run(["serviced"])
    assert world.calls == ["halt", "restart"]


def test_an_interruption_says_what_is_not_put_back():
    world = pump()
    world.errors["service"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt) as caught:
        world.agent().run(["serviced"])
    assert "running is not put back" in caught.value.__notes__[0]


def test_a_secret_that_was_not_stored_is_never_put_back_as_stars(tmp_path):
    world = World("api_key(k-7731)")
    world.tool("unload(key)", requires=["api_key(?key)"], removes=["api_key(?key)"], adds=["safe"])
    world.tool("ship", requires=["safe", "not api_key(k-7731)"], adds=["shipped"])
    world.tool("load(key)", adds=["api_key(?key)"])
    world.errors["ship"] = Crash()
    with pytest.raises(Crash):
        world.agent(memory=tmp_path / "m").run(["shipped"])
    world.facts.add("shipped")
    agent = world.agent(memory=tmp_path / "m")
    assert agent.run(["shipped"]).status == "needs_input"
    assert agent.run(["shipped"], arguments={"key": "k-7731"}) and "api_key(k-7731)" in world.facts
