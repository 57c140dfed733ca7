"""A memory that foreplan 0.1.0 wrote, in eight runs, most on the tools of `house`.

1. `join(tangerine-Owl-42)` took the observed `wifi_password`, which is in every stored state.
2. `knock(word)` took the value of `door_token`, and the rule of `disarm()` bound `alarm_passcode`.
3. `air(hall)` did nothing until `unlatch` was called.
4. `sweep(hall)`, which has no rules, added `sweep_done(hall)`.
5. `settle(gas)` raised an error.
6. `book(mira)`, which makes an object, raised an error.
7. `empty(attic)` worked, and `gut(attic)` waits for approval.
8. `flip_switch(hall)` did nothing, and `light_candle(hall)` worked.
"""

import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from samples import ROOT
from sandbox import World

import foreplan as fp

SAMPLE = ROOT / "tests" / "stored" / "memory-1-lessons.sqlite"
PASSWORD = b"tangerine-Owl-42"


@pytest.fixture
def memory(tmp_path):
    path = shutil.copyfile(SAMPLE, tmp_path / "house.db")
    path.chmod(0o644)
    return path


@pytest.fixture
def house():
    world, safe = World(f"wifi_password({PASSWORD.decode()})"), {"idempotent": True}
    world.tool("join(password)", requires=["wifi_password(?password)"], adds=["online"], **safe)
    world.tool("air(room)", adds=["aired(?room)"], really={"requires": ["unlatched"]}, **safe)
    world.tool("unlatch", adds=["unlatched"], **safe)
    world.tool("sweep(room)", really={"adds": ["sweep_done(?room)"]}, irreversible=False, **safe)
    world.tool("settle(bill)", adds=["settled(?bill)"])
    really = {"adds": ["booking(b2)", "guest(b2, ?guest)"]}
    world.tool("book(guest)", adds=["booking(?result)", "guest(?result, ?guest)"], really=really)
    world.tool("empty(room)", adds=["emptied(?room)"], **safe)
    world.tool("gut(room)", requires=["emptied(?room)"], adds=["gutted(?room)"], irreversible=True)
    world.tool("flip_switch(room)", adds=["lit(?room)"], **safe)
    world.tool("light_candle(room)", adds=["lit(?room)"], cost=9, **safe)
    return world


def run(world, memory, *goal, **settings):
    with world.agent(memory=memory, **settings) as agent:
        return agent.run(goal)


def query(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def test_the_sample_is_of_version_1_and_holds_the_password(memory):
    assert query(memory, "PRAGMA user_version") == [(1,)] and PASSWORD in memory.read_bytes()


def test_a_tool_that_did_nothing_is_left_out_for_five_more_runs(house, memory):
    tools = [run(house, memory, f"lit(room{number})").steps[0].tool for number in range(6)]
    assert tools == [*["light_candle"] * 5, "flip_switch"]


def test_a_corrected_rule_is_kept(house, memory):
    outcome = run(house, memory, "aired(cellar)")
    assert outcome and house.calls == ["unlatch", "air(cellar)"]
    assert outcome.wrong_rules["air"] == "air also needs unlatched"


def test_a_learned_tool_is_kept(house, memory):
    house.facts |= {"online", "unlatched", "aired(cellar)"}
    outcome = run(house, memory, "sweep_done(cellar)")
    assert outcome and [(s.call, s.source) for s in outcome.steps] == [("sweep(cellar)", "logs")]


def test_lessons_adopt_the_current_rules_and_go_with_the_next_change(house, memory):
    house.tool("flip_switch(room)", requires=["not fused"], adds=["lit(?room)"], idempotent=True)
    assert run(house, memory, "lit(cellar)")
    house.tool("flip_switch(room)", requires=["not blown"], adds=["lit(?room)"], idempotent=True)
    assert run(house, memory, "lit(porch)")
    assert house.calls == ["light_candle(cellar)", "flip_switch(porch)"]


@pytest.mark.parametrize(
    ("goal", "call"),
    [
        (["settled(gas)"], "settle(gas)"),
        (["settled(gas)", "not flooded"], "settle(gas)"),
        (["guest(?booking, mira)"], "book(mira)"),
        (["guest(?stay, mira)", "booking(?stay)"], "book(mira)"),
    ],
)
def test_an_open_call_stays_open_for_its_own_goal_and_for_others(house, memory, goal, call):
    assert run(house, memory, *goal).status == "needs_approval"
    assert (house.questions, house.calls) == ([("repeat", call)], [])
    assert run(house, memory, *goal, answer=True) and house.calls == [call]


def test_an_open_call_holds_back_another_tool_with_its_effect(house, memory):
    del house.tools["settle"]
    house.tool("pay_cash(bill)", adds=["settled(?bill)"])
    assert run(house, memory, "settled(gas)").pending.kind == "repeat" and house.calls == []


@pytest.mark.parametrize(
    ("goal", "call"), [("settled(water)", "settle(water)"), ("guest(?booking, ivo)", "book(ivo)")]
)
def test_an_open_call_holds_back_no_other_object(house, memory, goal, call):
    assert run(house, memory, goal) and house.calls == [call]


@pytest.mark.parametrize(
    ("goal", "facts"),
    [
        ("settled(gas)", {"settled(gas)"}),
        ("guest(?booking, mira)", {"booking(9)", "guest(9, mira)"}),
    ],
)
def test_an_open_call_is_credited_with_its_late_effect(house, memory, goal, facts):
    house.facts |= facts
    outcome = run(house, memory, goal)
    assert outcome and ([step.status for step in outcome.steps], house.calls) == (["done"], [])


def test_a_run_that_waited_for_approval_is_resumed(house, memory):
    house.facts.add("emptied(attic)")
    outcome = run(house, memory, "gutted(attic)", answer=True)
    assert outcome and [step.call for step in outcome.steps] == ["empty(attic)", "gut(attic)"]
    assert (house.questions, house.calls) == ([("step", "gut(attic)")], ["gut(attic)"])


def test_the_migrated_files_are_private_and_hold_no_password(house, memory, tmp_path):
    def check():
        for file in tmp_path.iterdir():
            assert stat.S_IMODE(file.stat().st_mode) == 0o600, file.name
            assert PASSWORD not in file.read_bytes(), file.name

    with house.agent(memory=memory) as agent:
        assert agent.export(tmp_path / "log.jsonl") == 15
        check()
    check()


@pytest.mark.parametrize("secret", [b"damson-Wren-19", b"medlar-Kite-63"])
def test_a_secret_that_a_rule_bound_to_a_plainly_named_variable_is_masked(house, memory, secret):
    assert secret in memory.read_bytes()
    house.agent(memory=memory).close()
    assert secret not in memory.read_bytes()


def test_learn_reads_an_old_memory_and_leaves_it_as_it_is(memory, tmp_path, cli):
    done = cli("learn", memory, "--out", "house.pddl")
    assert done.returncode == 0, done.stderr
    rules = (tmp_path / "house.pddl").read_text()
    assert "(sweep_done ?x1)" in rules and PASSWORD.decode() not in rules + done.stdout
    assert memory.read_bytes() == SAMPLE.read_bytes()
    assert stat.S_IMODE(memory.stat().st_mode) == 0o644


def test_two_processes_migrate_a_memory_at_once(house, memory):
    program = """
import sys
from foreplan import Agent
print(flush=True)
for line in sys.stdin:
    with Agent([], list, memory=line.strip()) as agent:
        print(agent.export(f"{line.strip()}.{sys.argv[1]}.jsonl"), flush=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    copies = [shutil.copy(memory, f"{memory}{number}") for number in range(8)]
    with (
        subprocess.Popen([sys.executable, "-c", program, "a"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", program, "b"], **pipes) as second,
    ):
        assert [first.stdout.readline(), second.stdout.readline()] == ["\n", "\n"]
        for copy in copies:
            for process in first, second:
                print(copy, file=process.stdin, flush=True)
            assert [first.stdout.readline(), second.stdout.readline()] == ["15\n", "15\n"]
    for copy in copies:
        assert query(copy, "PRAGMA integrity_check") == [("ok",)]
        assert run(house, copy, "settled(gas)").pending.kind == "repeat"
    memory.unlink()
    assert not [file for file in memory.parent.iterdir() if PASSWORD in file.read_bytes()]


def test_a_damaged_memory_is_refused_and_not_half_migrated(house, memory):
    with closing(sqlite3.connect(memory)) as database, database:
        database.execute("UPDATE calls SET entry = '{}' WHERE id = 12")
    with pytest.raises(fp.ForeplanError, match="damaged"):
        house.agent(memory=memory)
    assert query(memory, "PRAGMA user_version") == [(1,)]
    assert query(memory, "SELECT count(given) FROM calls") == [(15,)]


def test_a_memory_of_a_later_version_is_refused(house, memory):
    query(memory, "PRAGMA user_version = 99")
    with pytest.raises(fp.InputError, match="newer foreplan"):
        house.agent(memory=memory)


def test_a_memory_of_version_2_opens(house, tmp_path):
    """It learned of `air` and `sweep`, crashed in `settle(gas)`, and waits to `gut(attic)`."""
    memory = shutil.copyfile(SAMPLE.with_name("memory-2.sqlite"), tmp_path / "house.db")
    assert query(memory, "PRAGMA user_version") == [(2,)]
    house.facts.add("emptied(attic)")
    assert run(house, memory, "aired(cellar)") and house.calls == ["unlatch", "air(cellar)"]
    last = run(house, memory, "sweep_done(cellar)").steps[-1]
    assert (last.call, last.source) == ("sweep(cellar)", "logs")
    assert run(house, memory, "settled(gas)").pending.kind == "repeat"
    resumed = run(house, memory, "gutted(attic)", answer=True)
    assert [step.call for step in resumed.steps] == ["empty(attic)", "gut(attic)"]
