"""Promise 2: the agent never invents an argument."""

from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sandbox import World

import foreplan as fp

BADGE = UUID("5e1f0c9a-1111-4222-8333-00000000beef")
PROFILE = {"font": "serif", "colour": "teal", "paper": "a4"}


class Finish(Enum):
    MATT = "matt"
    GLOSS = "gloss"


def printer(world, kind):
    """A tool with a parameter of that type, which no rule names."""
    received = []

    @fp.tool(adds=["printed(?poster)"])
    def print_poster(poster: str, option: kind):
        received.append(option)
        world.facts.add(f"printed({poster})")

    return print_poster, received


@pytest.mark.parametrize("kind", [str, int, bool, Finish, Literal["matt", "gloss"]])
def test_a_parameter_that_nothing_gives_stops_the_run_and_is_named(kind):
    world = World("shelf(matt)", "shelf(3)", "shelf(true)")
    tool, received = printer(world, kind)
    outcome = world.agent(tool, answer=True).run(["printed(gig)"])
    assert (outcome.status, received, world.asked) == ("needs_input", [], [])
    assert '"option"' in outcome.reason and "print_poster" in outcome.reason


@pytest.mark.parametrize(
    ("kind", "argument", "value"),
    [
        (str, "very large", "very large"),
        (int, "12", 12),
        (int, 0, 0),
        (bool, False, False),
        (bool, "false", False),
        (Finish, "gloss", Finish.GLOSS),
        (Finish, Finish.MATT, Finish.MATT),
        (Decimal, "0.10", Decimal("0.10")),
        (date, "2031-05-06", date(2031, 5, 6)),
        (Annotated[int, msgspec.Meta(le=5)], 5, 5),
    ],
)
def test_a_given_argument_arrives_converted(kind, argument, value):
    world = World()
    tool, received = printer(world, kind)
    assert world.agent(tool).run(["printed(gig)"], arguments={"option": argument})
    assert received == [value] and type(received[0]) is type(value)


@pytest.mark.parametrize(
    ("kind", "argument"),
    [(int, "many"), (bool, "perhaps"), (Finish, "satin"), (Annotated[int, msgspec.Meta(le=5)], 6)],
)
def test_a_given_argument_that_does_not_fit_is_refused(kind, argument):
    world = World()
    tool, received = printer(world, kind)
    with pytest.raises(fp.InputError, match="option"):
        world.agent(tool).run(["printed(gig)"], arguments={"option": argument})
    assert received == []


def test_a_misspelt_name_of_an_argument_is_refused():
    world = World()
    with pytest.raises(fp.InputError, match='Did you mean "option"'):
        world.agent(printer(world, str)[0]).run(["printed(gig)"], arguments={"optoin": "x"})


def test_a_missing_argument_of_the_last_step_stops_the_first():
    world = World()
    world.tool("knead(loaf)", adds=["kneaded(?loaf)"])
    world.tool("bake(loaf, heat)", requires=["kneaded(?loaf)"], adds=["baked(?loaf)"])
    agent = world.agent()
    assert agent.run(["baked(rye)"]).status == "needs_input" and world.calls == []
    assert agent.run(["baked(rye)"], arguments={"heat": "220"})
    assert world.calls == ["knead(rye)", "bake(rye, 220)"]


def test_a_route_that_lacks_no_argument_is_taken_though_it_costs_more():
    world = World()
    world.tool("bake(loaf, heat)", adds=["baked(?loaf)"])
    world.tool("buy(loaf)", adds=["baked(?loaf)"], cost=20)
    assert world.agent().run(["baked(rye)"]) and world.calls == ["buy(rye)"]


def test_an_argument_for_a_single_tool_comes_before_that_for_all():
    world = World()
    world.tool("wash(speed)", adds=["washed"])
    world.tool("spin(speed)", requires=["washed"], adds=["spun"])
    assert world.agent().run(["spun"], arguments={"spin.speed": "fast", "speed": "slow"})
    assert world.calls == ["wash(slow)", "spin(fast)"]


def test_a_given_argument_chooses_among_the_facts_in_requires():
    world = World("van(blue)", "van(red)", "van(white)")
    world.tool("deliver(van)", requires=["van(?van)"], adds=["delivered"])
    assert world.agent().run(["delivered"], arguments={"van": "red"})
    assert world.calls == ["deliver(red)"]


def test_a_given_argument_does_not_override_requires():
    world = World("van(blue)")
    world.tool("deliver(van)", requires=["van(?van)"], adds=["delivered"])
    outcome = world.agent().run(["delivered"], arguments={"van": "red"})
    assert (outcome.status, world.calls) == ("not_found", [])


def test_an_earlier_step_takes_the_value_that_a_later_step_needs():
    world = World("stall(north)", "stall(south)", "pitch(mira, south)")
    world.tool("unlock(stall)", adds=["open(?stall)"])
    needs = ["pitch(?seller, ?stall)", "open(?stall)"]
    world.tool("trade(seller, stall)", requires=needs, adds=["trading(?seller)"])
    assert world.agent().run(["trading(mira)"])
    assert world.calls == ["unlock(south)", "trade(mira, south)"]


def test_a_variable_of_the_goal_gives_no_value():
    world = World("room(attic)", "room(hall)")
    world.tool("paint(room, colour)", adds=["colour(?room, ?colour)"])
    outcome = world.agent().run(["colour(attic, ?any)"])
    assert (outcome.status, world.calls) == ("needs_input", []) and '"colour"' in outcome.reason


def test_a_new_record_is_not_filled_with_whatever_object_is_at_hand():
    loans = []

    @fp.tool(adds=["reader(?result, ?reader)", "title(?result, ?title)"])
    def lend(reader: str, title: str) -> int:
        loans.append({"id": 50, "reader": reader, "title": title})
        return 50

    agent = World().agent(lend, observe=lambda: {"loan": loans, "shelved": ["emma", "dune"]})
    outcome = agent.run(["title(?loan, dune)"])
    assert (outcome.status, loans) == ("needs_input", []) and '"reader"' in outcome.reason
    assert agent.run(["title(?loan, dune)", "reader(?loan, mira)"])
    assert loans == [{"id": 50, "reader": "mira", "title": "dune"}]


def test_a_failing_call_keeps_its_default_flag():
    flags = []

    @fp.tool(adds=["ejected(?disk)"], idempotent=True)
    def eject(disk: str, force: bool = False):
        flags.append(force)
        raise OSError("busy")

    outcome = World().agent(eject, answer=True, experiments=10).run(["ejected(usb)"])
    assert (outcome.status, set(flags)) == ("not_found", {False})


@pytest.mark.parametrize(("arguments", "expected"), [({}, None), ({"tags": ["a"]}, ["a"])])
def test_a_default_of_any_type_stays_unless_the_run_sets_it(arguments, expected):
    world, received = World(), []

    @fp.tool(adds=["filed"])
    def file_note(tags: list[str] | None = None):
        received.append(tags)
        world.facts.add("filed")

    assert world.agent(file_note).run(["filed"], arguments=arguments) and received == [expected]


@settings(max_examples=20)
@given(st.dictionaries(st.sampled_from(list(PROFILE)), st.sampled_from(["x1", "teal"]), min_size=1))
def test_fields_that_the_goal_leaves_open_keep_their_values(wanted):
    records = {"mine": dict(PROFILE), "yours": {"font": "mono", "colour": "red", "paper": "a3"}}
    calls = []

    @fp.tool(adds=[f"{field}(?profile, ?{field})" for field in PROFILE], idempotent=True)
    def restyle(profile: str, font: str, colour: str, paper: str):
        calls.append((profile, {"font": font, "colour": colour, "paper": paper}))
        records[profile] = calls[-1][1]

    agent = World().agent(restyle, observe=lambda: {"profile": records})
    assert agent.run([f"{field}(mine, {value})" for field, value in wanted.items()])
    assert calls == ([] if PROFILE | wanted == PROFILE else [("mine", PROFILE | wanted)])


@pytest.mark.parametrize("values", [[], ["colour(card, red)", "colour(card, blue)"]])
def test_a_field_with_no_value_or_with_several_needs_input(values):
    world = World("font(card, mono)", "colour(flyer, green)", *values)
    world.tool("restyle(item, font, colour)", adds=["font(?item, ?font)", "colour(?item, ?colour)"])
    outcome = world.agent().run(["font(card, serif)"])
    assert (outcome.status, world.calls) == ("needs_input", []) and '"colour"' in outcome.reason


def test_the_value_of_a_field_comes_before_the_default():
    lamp = {"id": "desk", "level": 2, "tone": "cold"}

    @fp.tool(adds=["level(?lamp_id, ?level)", "tone(?lamp_id, ?tone)"])
    def adjust(lamp_id: str, level: int, tone: str = "warm"):
        lamp.update(level=level, tone=tone)

    assert World().agent(adjust, observe=lambda: {"lamp": [lamp]}).run(["level(desk, 5)"])
    assert lamp == {"id": "desk", "level": 5, "tone": "cold"}


@pytest.mark.parametrize(("heat", "calls"), [(250, [250]), (251, [])])
def test_a_value_of_the_goal_is_checked_against_its_bounds_before_any_call(heat, calls):
    world, received = World(), []
    world.tool("plug_in", adds=["powered"])

    @fp.tool(requires=["powered"], adds=["heat(?degrees)"])
    def preheat(degrees: Annotated[int, msgspec.Meta(le=250)]):
        received.append(degrees)
        world.facts.add(f"heat({degrees})")

    outcome = world.agent(preheat).run([f"heat({heat})"])
    assert (outcome.status, received) == ("solved" if calls else "not_found", calls)
    assert len(world.calls) == len(calls)


def shredder(kind, held):
    state, received = {"held": [held], "shredded": []}, []

    @fp.tool(requires=["not held(?thing)"], adds=["shredded(?thing)"])
    def shred(thing: kind):
        received.append(thing)
        state["shredded"].append(thing)

    return World().agent(shred, observe=lambda: state), received


@pytest.mark.parametrize(
    ("kind", "held", "spelling"),
    [
        (Path, "vault", "vault/"),
        (Path, "vault", Path("tray/../vault").absolute()),
        (Path, "vault", Path("vault").absolute()),
        (int, 12, "12.0"),
        (float, 1200.0, "1.2e3"),
        (Decimal, "2.5", "2.50"),
        (UUID, BADGE, BADGE.hex),
        (UUID, BADGE, str(BADGE).upper()),
    ],
)
def test_a_guard_holds_under_any_spelling_of_its_object(kind, held, spelling):
    agent, received = shredder(kind, held)
    outcome = agent.run(["shredded(?thing)"], arguments={"thing": spelling})
    assert (outcome.status, received) == ("not_found", [])


@pytest.mark.parametrize(
    ("kind", "held", "other"), [(Path, "vault", Path("tray")), (int, 12, 120), (str, "a1", "a2")]
)
def test_a_guard_lets_another_object_through(kind, held, other):
    agent, received = shredder(kind, held)
    assert agent.run([f"shredded({other})"]) and received == [other]


def test_a_value_that_only_a_later_result_could_give_is_explained():
    world = World()
    weigh = fp.tool(
        lambda parcel: {"band": "small"},
        name="weigh",
        requires=["sender(?who, ?parcel)"],
        adds=["band(?parcel, ?result.band)"],
    )
    world.tool(
        "post(parcel, note)", requires=["band(?parcel, small)"], adds=["sent(?parcel, ?note)"]
    )
    outcome = world.agent(weigh).run(["sent(p4, fragile)"])
    assert (outcome.status, outcome.steps) == ("not_found", []) and outcome.reason


def test_the_only_fact_of_its_kind_is_no_field_to_keep():
    world = World("refunded(3)")
    world.tool("refund(order)", adds=["refunded(?order)", "settled"])
    assert (world.agent().run(["settled"]).status, world.calls) == ("needs_input", [])


def test_a_learned_precondition_picks_no_argument_among_several():
    world = World("member(ida)", "member(uwe)", "draft(d9)")
    world.tool("share(draft, member)", irreversible=False)
    agent = world.agent()
    for draft, member in ("d1", "ida"), ("d2", "uwe"), ("d3", "ida"):
        before = ["member(ida)", "member(uwe)", f"draft({draft})"]
        agent.knowledge.observe(before, f"share({draft}, {member})", [*before, f"sent({draft})"])
    outcome = agent.run(["sent(d9)"])
    assert (outcome.status, world.calls) == ("needs_input", []) and '"member"' in outcome.reason


@pytest.mark.parametrize(
    ("kind", "asked"),
    [(float, "12"), (float, "12.50"), (Decimal, "3.10"), (Path, "out/site/"), (UUID, BADGE.hex)],
)
def test_a_goal_is_met_by_the_value_that_its_tool_was_given(kind, asked):
    values = []

    @fp.tool(adds=["level(?value)"])
    def set_level(value: kind):
        values.append(value)

    outcome = World().agent(set_level, observe=lambda: {"level": values}).run([f"level({asked})"])
    assert outcome and values == [kind(asked)]


def test_keep_protects_a_file_under_any_spelling_of_its_path():
    removed = []

    @fp.tool(removes=["file(?path)"], adds=["tidy"], irreversible=False)
    def remove(path: Path):
        removed.append(path)

    for path in "./logs", Path("logs").absolute():
        agent = World("file(logs)").agent(remove, keep=["file(logs)"])
        assert agent.run(["tidy"], arguments={"path": path}).status == "not_found"
    assert not removed


def test_a_result_is_a_source_once_it_has_a_name():
    world = World()
    upload = fp.tool(lambda: world.facts.add("blob(b1)") or "b1", name="up", adds=["blob(?result)"])
    world.tool("label(blob, text)", adds=["label(?blob, ?text)"])
    world.tool("list_it(blob)", requires=["blob(?blob)", "label(?blob, open)"], adds=["listed"])
    assert world.agent(upload).run(["listed"])
    assert world.calls == ["label(b1, open)", "list_it(b1)"]


def test_a_generator_is_refused_since_calling_it_does_nothing():
    def report():
        yield "half"

    with pytest.raises(fp.InputError, match="generator"):
        fp.tool(report, adds=["reported"])
