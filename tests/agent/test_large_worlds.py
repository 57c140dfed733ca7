"""Goal-directed grounding: a plan among a few of many objects."""

from random import Random

import pytest
from sandbox import World, machines

import foreplan as fp
from foreplan.strips import slices


def warehouse(seed, size):
    """Crates move along one-way lanes, some of which are locked until a key is fetched."""
    random = Random(seed)
    bays = [f"b{number}" for number in range(size)]
    world = World(*[f"lane({random.choice(bays)}, {random.choice(bays)})" for _ in range(2 * size)])
    world.facts.update(f"open({bay})" for bay in bays if random.random() < 0.6)
    world.facts.update(f"fits(k{number % 5}, {bay})" for number, bay in enumerate(bays[::2]))
    world.facts.update(f"at(c{number}, {random.choice(bays)})" for number in range(3))
    world.facts.update(["stocked(k0)", "stocked(k1)", "stocked(k2)"])
    world.tool(
        "move(crate, here, there)",
        requires=["at(?crate, ?here)", "lane(?here, ?there)", "open(?there)"],
        removes=["at(?crate, ?here)"],
        adds=["at(?crate, ?there)"],
    )
    world.tool("fetch(key)", requires=["stocked(?key)"], adds=["held(?key)"])
    world.tool("unlock(bay, key)", requires=["held(?key)", "fits(?key, ?bay)"], adds=["open(?bay)"])
    return world, f"at({random.choice(['c0', '?any'])}, {random.choice(bays)})"


def test_slices_find_a_plan_just_when_the_whole_world_has_one(monkeypatch):
    def solved():
        worlds = (warehouse(seed, 12) for seed in range(40))
        return [bool(world.agent(answer=True).run(goal)) for world, goal in worlds]

    whole = solved()
    monkeypatch.setattr(slices, "_FEW_OBJECTS", 0)
    monkeypatch.setattr(slices, "_WIDTHS", (1, 3, 1000))
    assert solved() == whole and 10 < sum(whole) < 35


def test_one_step_among_many_objects_takes_those_that_belong_together():
    world = World(*[f"owner(o{n}, u{n})" for n in range(3000)])
    world.facts.update(f"holder(c{n}, u{n})" for n in range(3000))
    world.facts.update(f"depot(d{n})" for n in range(3000))
    needs = ["owner(?order, ?user)", "holder(?card, ?user)", "depot(?depot)"]
    world.tool("send(order, card, depot)", requires=needs, adds=["sent(?order)"])
    assert world.agent().run("sent(o2718)") and world.calls == ["send(o2718, c2718, d0)"]


def test_the_one_object_that_serves_is_found_past_the_first_slices():
    world = World(*[f"van(v{n})" for n in range(2000)], "part(v1999)")
    world.tool("repair(van)", requires=["part(?van)"], adds=["sound(?van)"])
    world.tool("deliver(van)", requires=["van(?van)", "sound(?van)"], adds=["delivered"])
    assert world.agent().run("delivered") and world.calls == ["repair(v1999)", "deliver(v1999)"]


def test_a_missing_plan_is_explained_in_a_large_world():
    world = World(*[f"order(o{n})" for n in range(2000)])
    world.tool("ship(order)", requires=["order(?order)", "paid(?order)"], adds=["sent(?order)"])
    world.facts.add("paid(o1)")
    outcome = world.agent().run("sent(o7)")
    assert outcome.status == "not_found" and "needs (paid o7)" in outcome.reason


def test_a_search_that_left_objects_out_says_so():
    world = World(*[f"{kind}({kind}{n})" for kind in "abc" for n in range(500)])
    world.tool("wave(x, y, z)", requires=["a(?x)", "b(?y)", "c(?z)", "lit"], adds=["seen"])
    outcome = world.agent().run("seen")
    assert outcome.status == "not_found" and "too many objects" in outcome.reason


@pytest.mark.parametrize("size", [3, 50])
def test_each_of_many_new_objects_is_made_once(size):
    tools, facts, goal = machines(size)
    outcome = fp.Agent(tools, facts.copy).run(goal)
    assert outcome and len(outcome.steps) == 2 * size and len(facts) == 3 * size


def test_parts_of_a_goal_that_compete_for_objects_are_planned_together():
    """Taken in turn, the first part could use up the only key that opens the last."""
    world = World("key(k1)", "key(k2)", "key(k3)", "fits(k1, c)")
    world.facts.update(f"fits(k{number}, {door})" for number in (1, 2, 3) for door in "ab")
    world.tool(
        "insert(key, door)",
        requires=["key(?key)", "fits(?key, ?door)", "not used(?key)"],
        adds=["used(?key)", "in(?key, ?door)"],
    )
    assert world.agent().run(["in(?x, a)", "in(?y, b)", "in(?z, c)"])
    assert "insert(k1, c)" in world.calls and len(world.calls) == 3
