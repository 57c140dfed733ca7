"""What the memory forgets, and what it never holds."""

import json
import os
import stat
from urllib.parse import quote

import pytest
from pydantic import SecretStr
from sandbox import World
from scripted import Scripted

import foreplan as fp

SECRET = "marmalade-Heron-77"


def lobby():
    world = World()
    world.tool("lift(floor)", adds=["reached(?floor)"], idempotent=True)
    world.tool("stairs(floor)", adds=["reached(?floor)"], idempotent=True, cost=1000)
    return world


def runs_with_the_lift(world, memory, numbers):
    """Each run has a goal of its own, and a new agent."""
    found = []
    for number in numbers:
        with world.agent(memory=memory, within=0) as agent:
            outcome = agent.run([f"reached({number})"])
        assert outcome
        if "lift" in [step.tool for step in outcome.steps]:
            found.append(number)
    return found


def test_a_tool_that_does_nothing_is_left_out_for_five_runs_then_ten_then_twenty(tmp_path):
    (world := lobby()).idle.add("lift")
    assert runs_with_the_lift(world, tmp_path / "m", range(45)) == [0, 6, 17, 38]


def test_the_schedule_is_the_same_for_an_agent_without_a_file():
    (world := lobby()).idle.add("lift")
    agent = world.agent(within=0)
    assert all(agent.run([f"reached({number})"]) for number in range(45))
    assert [call for call in world.calls if "lift" in call] == [
        f"lift({n})" for n in (0, 6, 17, 38)
    ]


def test_a_tool_that_works_again_is_used_from_then_on(tmp_path):
    (world := lobby()).idle.add("lift")
    assert runs_with_the_lift(world, tmp_path / "m", [0]) == [0]
    world.idle.clear()
    assert runs_with_the_lift(world, tmp_path / "m", range(1, 10)) == [6, 7, 8, 9]


@pytest.mark.parametrize("error", [ConnectionError("down"), fp.NoEffect("full")])
def test_a_tool_that_raised_is_tried_in_each_next_run(error, tmp_path):
    (world := lobby()).errors["lift"] = error
    assert runs_with_the_lift(world, tmp_path / "m", range(3)) == [0, 1, 2]
    world.errors.clear()
    world.calls.clear()
    runs_with_the_lift(world, tmp_path / "m", [3, 4])
    assert world.calls == ["lift(3)", "lift(4)"]


@pytest.mark.parametrize(
    ("heading", "options", "runs"),
    [
        ("lift(floor)", {"requires": ["not jammed"], "adds": ["reached(?floor)"]}, [1]),
        ("lift(floor)", {"adds": ["reached(?floor)", "doors_open"]}, [1]),
        ("lift(storey)", {"adds": ["reached(?storey)"]}, [1]),
        ("lift(floor)", {"adds": ["reached(?floor)"]}, []),
    ],
)
def test_a_tool_starts_clean_only_with_new_rules_or_a_new_schema(heading, options, runs, tmp_path):
    (world := lobby()).idle.add("lift")
    runs_with_the_lift(world, tmp_path / "m", [0])
    world.idle.clear()
    world.tool(heading, idempotent=True, **options)
    assert runs_with_the_lift(world, tmp_path / "m", [1]) == runs


def test_an_open_call_outlives_a_change_of_its_tools_rules(tmp_path):
    world = World()
    world.tool("wire(sum)", adds=["wired(?sum)"])
    world.errors["wire"] = OSError()
    world.agent(memory=tmp_path / "m", answer=False).run(["wired(40)"])
    world.tool("wire(sum)", requires=["not frozen"], adds=["wired(?sum)"])
    assert world.agent(memory=tmp_path / "m").run(["wired(40)"]).pending.kind == "repeat"
    assert world.calls == ["wire(40)"]


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def modes(folder):
    return {file.name: stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()}


def written(agent, outcome, folder):
    """Every byte of the memory, its export, the reports and the outcome."""
    agent.export(folder / "log.jsonl")
    for name in "report.html", "report.json":
        fp.write_report(outcome, folder / name)
    files = b"".join(file.read_bytes() for file in folder.iterdir())
    return files.decode("latin-1") + json.dumps(outcome.to_dict()) + repr(outcome)


def test_every_file_is_for_its_owner_alone(tmp_path, open_umask):
    during = {}
    look = {"on_event": lambda _: during.update(modes(tmp_path))}
    with lobby().agent(memory=tmp_path / "m", **look) as agent:
        written(agent, agent.run(["reached(2)"]), tmp_path)
        found = during | modes(tmp_path)
    assert {"m", "m-wal", "log.jsonl", "report.html", "report.json"} <= set(found)
    assert found == dict.fromkeys(found, 0o600)


def test_an_export_over_a_public_file_is_private_too(tmp_path, open_umask):
    (tmp_path / "log.jsonl").write_text("")
    lobby().agent().export(tmp_path / "log.jsonl")
    assert modes(tmp_path) == {"log.jsonl": 0o600}


@pytest.mark.parametrize(("idempotent", "level"), [(False, 2), (True, 1)])
def test_an_intent_is_flushed_to_the_drive_unless_its_tool_is_idempotent(
    idempotent, level, tmp_path
):
    world, seen = World(), {}

    @fp.tool(adds=["sent"], idempotent=idempotent)
    def send():
        # These are settings of a connection, so no other can show them.
        for name in "fullfsync", "synchronous":
            seen[name] = agent.memory.journal._database.execute(f"PRAGMA {name}").fetchone()[0]
        world.facts.add("sent")

    with world.agent(send, memory=tmp_path / "m") as agent:
        assert agent.run(["sent"]) and seen == {"fullfsync": 1, "synchronous": level}


def test_only_facts_that_can_be_used_are_stored(tmp_path):
    world = World("address(neighbour, quince-lane)", "fragile(box)", "licensed(courier)")
    needs = ["licensed(courier)"]
    world.tool("ship(parcel)", requires=needs, adds=["shipped(?parcel)"])
    with world.agent(memory=tmp_path / "m") as agent:
        outcome = agent.run(["shipped(box)"])
        agent.export(tmp_path / "log.jsonl")
        fp.write_report(outcome, tmp_path / "report.html")
        assert not [file for file in tmp_path.iterdir() if b"quince" in file.read_bytes()]
    before = json.loads((tmp_path / "log.jsonl").read_text())["before"]
    assert before == [["fragile", "box"], ["licensed", "courier"]]
    assert "address(neighbour, quince-lane)" in outcome.state


def test_the_memory_holds_neither_results_nor_the_text_of_errors(tmp_path):
    world = lobby()
    world.errors["lift"] = OSError("cable-snapped")
    note = fp.tool(lambda: world.facts.add("noted") or "private-note", name="note", adds=["noted"])
    with world.agent(note, memory=tmp_path / "m") as agent:
        assert agent.run(["reached(1)", "noted"])
        stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"lift" in stored and b"cable" not in stored and b"private-note" not in stored


HOLDERS = [
    {"smtp_password": SECRET},
    {"apiKey": SECRET},
    {"motto": SecretStr(SECRET)},
    {"relay": [{"id": "mx", "token": SECRET}]},
    {"relay": {"mx": {"login": {"password": SECRET}}}},
    {"credentials": {"mx": SECRET}},
    {"tokens": [SECRET]},
    {f"password(mx, {SECRET})": True},
]


@pytest.mark.parametrize("has_rules", [False, True])
@pytest.mark.parametrize("holder", HOLDERS)
def test_an_observed_secret_reaches_no_file_even_if_a_call_brings_it(holder, has_rules, tmp_path):
    state = {"host": ["mx"]}
    rules = {"adds": ["enrolled(?host)"]} if has_rules else {"irreversible": False}
    enrol = fp.tool(lambda host: state.update(holder, enrolled=[host]), name="enrol", **rules)
    settings = {"observe": lambda: state, "memory": tmp_path / "m", "experiments": 1}
    with World().agent(enrol, **settings) as agent:
        outcome = agent.run(["enrolled(mx)"])
        assert outcome and SECRET not in written(agent, outcome, tmp_path)


@pytest.mark.parametrize("goal", ["enrolled(mx)", "get the mail host enrolled"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_an_observed_secret_reaches_no_model(holder, goal):
    model, enrol = Scripted(), fp.tool(lambda host: None, name="enrol")
    agent = fp.Agent([enrol], lambda: {"host": ["mx"], **holder}, model=model)
    agent.run(goal, dry_run=True)
    assert "host" in repr(model.asked) and SECRET not in repr(model.asked)


@pytest.mark.parametrize(
    ("source", "fails"),
    [
        ("rule", False),
        ("rule", True),
        ("arguments", False),
        ("arguments", True),
        ("goal", False),
        ("goal", True),
    ],
)
def test_a_tool_gets_a_secret_that_no_file_event_request_or_error_shows(source, fails, tmp_path):
    world, received, events = World(), [], []
    requires, adds, goal, arguments = [], ["signed_in"], "signed_in", {}
    if source == "rule":
        requires, world.facts = ["smtp_password(?password)"], {f"smtp_password({SECRET})"}
    elif source == "arguments":
        arguments = {"password": SECRET}
    else:
        adds, goal = ["password(mx, ?password)"], f"password(mx, {SECRET})"

    @fp.tool(requires=requires, adds=adds, irreversible=True)
    def sign_in(password: str):
        received.append(password)
        if fails:
            raise PermissionError(f"{password} is wrong")
        world.facts.add(goal)

    settings = {"memory": tmp_path / "m", "on_event": events.append}
    with world.agent(sign_in, answer=lambda r: r.kind == "step", **settings) as agent:
        outcome = agent.run([goal], arguments=arguments)
        shown = written(agent, outcome, tmp_path) + repr(events) + repr(world.asked)
    assert [f"<{value}>" for value in received] == [f"<{SECRET}>"] and bool(outcome) != fails
    assert outcome.steps[0].call == "sign_in(***)" and SECRET not in shown


@pytest.mark.parametrize("default", [{}, {"default": None}])
def test_a_parameter_of_the_secret_type_is_hidden_whatever_its_name(default, tmp_path):
    world, received = World(), []

    def unseal(phrase: SecretStr):
        received.append(phrase.get_secret_value())
        world.facts.add("unsealed")

    unseal.__defaults__ = tuple(default.values())
    with world.agent(fp.tool(unseal, adds=["unsealed"]), memory=tmp_path / "m") as agent:
        outcome = agent.run(["unsealed"], arguments={"phrase": SECRET})
        assert outcome and received == [SECRET]
        assert SECRET not in written(agent, outcome, tmp_path)


def test_an_observed_secret_is_no_argument_for_a_rule_that_does_not_name_it():
    world = World(f"smtp_password({SECRET})")
    world.tool("sign_in(password)", adds=["signed_in"])
    assert (world.agent().run(["signed_in"]).status, world.calls) == ("needs_input", [])


def test_an_experiment_is_never_made_on_a_secret():
    world = World(f"smtp_password({SECRET})", "topic(news)")
    world.tool("announce(words)", irreversible=False, idempotent=True)
    world.agent(experiments=20).run(["famous"])
    assert set(world.calls) == {"announce(news)"}


def test_an_open_call_with_a_secret_is_still_open_for_the_next_agent(tmp_path):
    world = World()
    world.tool("rekey(password)", adds=["password(mx, ?password)"])
    world.errors["rekey"] = OSError()
    for _ in range(2):
        with world.agent(memory=tmp_path / "m") as agent:
            assert agent.run([f"password(mx, {SECRET})"]).pending.kind == "repeat"
    assert len(world.calls) == 1


@pytest.mark.parametrize("heading", ["knock(word)", "knock"])
def test_a_secret_that_a_rule_binds_to_a_plainly_named_variable_stays_hidden(heading, tmp_path):
    world = World(f"door_token({SECRET})")
    world.tool(heading, requires=["door_token(?word)"], adds=["admitted"], irreversible=True)
    with world.agent(memory=tmp_path / "m", answer=True) as agent:
        outcome = agent.run(["admitted"])
        assert outcome and SECRET not in written(agent, outcome, tmp_path)


def test_a_given_secret_stays_hidden_when_it_is_observed_under_a_plain_name(tmp_path):
    world = World()
    world.tool("rekey(password)", adds=["rekeyed", "login(?password)"])
    with world.agent(memory=tmp_path / "m") as agent:
        outcome = agent.run(["rekeyed"], arguments={"password": SECRET})
        assert outcome and SECRET not in written(agent, outcome, tmp_path)


def test_a_secret_of_the_goal_stays_hidden_in_a_tools_plainly_named_parameter(tmp_path):
    world = World()
    world.tool("rekey(word)", adds=["password(mx, ?word)"])
    with world.agent(memory=tmp_path / "m") as agent:
        outcome = agent.run([f"password(mx, {SECRET})"])
        assert outcome and SECRET not in written(agent, outcome, tmp_path)


def test_a_secret_that_a_call_returns_is_handed_on_and_stays_hidden(tmp_path):
    world = World()
    issue = fp.tool(
        lambda: world.facts.add(f"token({SECRET})") or SECRET, name="issue", adds=["token(?result)"]
    )
    world.tool("enter(word)", requires=["token(?word)"], adds=["inside"])
    with world.agent(issue, memory=tmp_path / "m") as agent:
        outcome = agent.run(["inside"])
        assert outcome and world.calls == [f"enter({SECRET})"]
        assert SECRET not in written(agent, outcome, tmp_path)


def test_a_secret_whose_effect_shows_after_a_stop_closes_its_call(tmp_path):
    world, goal = World(), [f"password(mx, {SECRET})"]
    world.tool("rekey(password)", adds=["password(mx, ?password)"])
    world.delays["rekey"] = 60
    assert world.agent(memory=tmp_path / "m").run(goal).pending.kind == "repeat"
    world.clock.sleep(60)
    outcome = world.agent(memory=tmp_path / "m").run(goal)
    assert outcome and [step.status for step in outcome.steps] == ["done"]


@pytest.mark.parametrize(
    ("facts", "goal", "given"),
    [
        ([], f"login(mx, {SECRET})", {}),
        ([f"env(DB_PASSWORD, {SECRET})"], "login(mx, old)", {}),
        ([f"dsn(mx, postgres://app:{SECRET}@db/main)"], "login(mx, old)", {}),
        ([], "login(mx, old)", {"options": {"api_key": SECRET}}),
    ],
)
def test_a_secret_in_any_shape_stays_out_of_files(facts, goal, given, tmp_path):
    world = World(*facts)

    @fp.tool(adds=["login(?host, ?password)"])
    def rekey(host: str, password: str, options: dict | None = None):
        world.facts.add(f"login({host}, {password})")
        raise OSError(f"sent {quote(password)}")

    with world.agent(rekey, memory=tmp_path / "m") as agent:
        outcome = agent.run([goal], arguments=given)
    assert outcome and SECRET not in repr(outcome.to_dict())
    assert SECRET.encode() not in (tmp_path / "m").read_bytes()
