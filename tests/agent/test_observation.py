"""Promise 7: what is unknown is not false."""

import json
import sys
import unicodedata
from array import array
from collections import deque
from contextlib import ExitStack

import pytest
from sandbox import Clock, World

import foreplan as fp

SERVER = """
import json, pathlib, sys

SCHEMA = {
    "type": "object",
    "properties": {
        "locker": {"type": "integer", "minimum": 1, "maximum": 99},
        "note": {"type": "string", "pattern": "^[a-z]+$"},
    },
    "required": ["locker"],
}
TOOLS = [
    {"name": "survey", "inputSchema": {"type": "object"}},
    {"name": "vacate", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
]

def answer(method, parameters):
    if method == "initialize":
        version, about = parameters["protocolVersion"], {"name": "lockers", "version": "0"}
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": TOOLS}
    file = pathlib.Path("script.json")
    script = json.loads(file.read_text())
    if parameters["name"] == "survey":
        return script["after" if script["calls"] else "before"]
    script["calls"].append(parameters["arguments"])
    file.write_text(json.dumps(script))
    return {"content": []}

for request in map(json.loads, sys.stdin):
    if request["method"] in ("initialize", "tools/list", "tools/call"):
        body = {"result": answer(request["method"], request.get("params"))}
    else:
        body = {"error": {"code": -32601, "message": "unknown method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""
PATTERNS = {"taken(?locker)": r"^locker (?P<locker>\d+) is taken$"}
LOOKS = {
    "plain": {},
    "plain, expect": {"expect": r"\A(\[\]|\{.*\})?\Z"},
    "patterns": {"patterns": PATTERNS},
    "patterns, expect": {"patterns": PATTERNS, "expect": r"^end of list$"},
}
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
LINK = {"type": "resource_link", "uri": "lockers://rest", "name": "rest"}
BLOB = {"type": "resource", "resource": {"uri": "lockers://all", "blob": "AAAA"}}


def text(value):
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}


def reply(*blocks, **more):
    return {"content": list(blocks), **more}


def said(value):
    return reply(text(value))


def embedded(value):
    resource = {"uri": "lockers://all", "text": json.dumps(value)}
    return reply({"type": "resource", "resource": resource})


TAKEN, FREE = said({"taken": [4]}), said({"taken": []})


@pytest.fixture(scope="module")
def lockers(tmp_path_factory):
    """Runs a goal on a server that gives the first reply until `vacate` is called, then the second.

    Gives the outcome, and the arguments of each call. There is a server for each way to observe.
    """
    folder, connected = tmp_path_factory.mktemp("lockers"), {}
    (folder / "server.py").write_text(SERVER)

    def run(look, before, after=None, goal="not taken(4)", **options):
        script = folder / "script.json"
        script.write_text(json.dumps({"before": before, "after": after, "calls": []}))
        if look not in connected:
            file = {
                "mcpServers": {"lockers": {"command": sys.executable, "args": ["server.py"]}},
                "observe": {"tool": "survey", **LOOKS[look]},
                "tools": {"vacate": {"removes": ["taken(?locker)"]}},
            }
            (folder / "mcp.json").write_text(json.dumps(file))
            connected[look] = stack.enter_context(fp.Agent.from_mcp(folder / "mcp.json"))
        source = connected[look]
        with fp.Agent(source.tools, source.observe, clock=Clock(), tries=1) as agent:
            return agent.run([goal], **options), json.loads(script.read_text())["calls"]

    with ExitStack() as stack:
        yield run


@pytest.mark.parametrize(
    ("look", "before", "after"),
    [
        ("plain", TAKEN, FREE),
        ("plain", embedded({"taken": [4]}), embedded({"taken": []})),
        ("plain", *[reply(structuredContent={"taken": some}) for some in ([4], [])]),
        ("plain", said(["taken(4)", "taken(5)"]), said("taken(5)\n")),
        ("plain", said({"taken": [4], "error": None}), said({"taken": [], "has_more": False})),
        ("plain, expect", TAKEN, said("[]")),
        ("plain, expect", TAKEN, said("{}")),
        ("plain, expect", TAKEN, reply()),
        ("patterns, expect", said("locker 4 is taken\nend of list"), said("end of list")),
    ],
)
def test_a_whole_reply_is_read_and_confirms_the_goal(lockers, look, before, after):
    outcome, calls = lockers(look, before, after)
    assert (outcome.status, outcome.verified, calls) == ("solved", True, [{"locker": 4}])


BAD_IN_ANY_CASE = [
    reply(text({"taken": []}), isError=True),
    said({"error": "quota"}),
    said({"errors": [{"code": 7}], "taken": []}),
    said({"ok": False, "taken": []}),
    said({"status": "error", "message": "down"}),
    said({"taken": [5], "has_more": True}),
    said({"taken": [5], "nextCursor": "abc"}),
    said("The service is down for the night."),
    reply(text({"taken": []}), IMAGE),
    reply(text({"taken": []}), LINK),
    reply(BLOB),
]
BAD_REPLIES = [
    *[(look, bad) for look in ("plain", "plain, expect") for bad in BAD_IN_ANY_CASE],
    *[("plain", said(bad)) for bad in ("", " \n", [], {}, "null", "Forbidden", {"detail": "no"})],
    ("plain", reply()),
    ("plain", said({"data": {"error": "quota"}})),
    ("patterns", said("Too many requests")),
    ("patterns", reply()),
    ("patterns, expect", said("Too many requests")),
    ("patterns, expect", said("locker 5 is taken\nlocker")),
]


@pytest.mark.parametrize(("look", "bad"), BAD_REPLIES)
def test_a_reply_that_is_no_whole_state_confirms_nothing(lockers, look, bad):
    outcome, calls = lockers(look, bad)
    assert (outcome.status, outcome.verified, calls) == ("error", False, [])


@pytest.mark.parametrize(
    "body",
    [
        {"data": {"error": {"code": 429}}},
        {"detail": [{"msg": "not authenticated"}]},
        {"status": "error", "taken": []},
        {"taken": [5], "page": {"has_more": True}},
        {"taken": [5], "pageInfo": {"hasNextPage": True}},
        {"taken": [5], "NextToken": "abc"},
        {"taken": [5], "total_pages": 3},
        {"status": 500, "taken": []},
        {"taken": "Error: permission denied"},
        {"taken": None},
        {"data": {"taken": [4]}},
        [{"error": "quota"}],
        ["Forbidden(403)"],
    ],
)
def test_an_error_deeper_in_the_body_confirms_nothing(lockers, body):
    outcome, calls = lockers("plain", said(body))
    assert (outcome.status, calls) == ("error", [])


def test_a_secret_in_a_reply_that_is_refused_is_not_shown(lockers):
    outcome, _ = lockers("plain", said({"api_key": "sloe-Finch-08", "taken": [], "has_more": True}))
    assert outcome.status == "error" and "sloe-Finch-08" not in outcome.reason


def test_an_error_in_the_body_after_a_call_leaves_its_effect_unknown(lockers):
    outcome, calls = lockers("plain", TAKEN, said({"error": "quota"}))
    assert (outcome.status, calls) == ("error", [{"locker": 4}])
    assert "not known whether vacate(4) took effect" in outcome.reason


def test_without_expect_a_pattern_shows_what_holds_but_not_what_does_not(lockers):
    listing = said("locker 5 is taken")
    assert lockers("patterns", listing, goal="taken(5)")[0].verified
    outcome, calls = lockers("patterns", listing)
    assert (outcome.status, calls) == ("error", []) and '"expect"' in outcome.reason


@pytest.mark.parametrize(("locker", "calls"), [(0, []), (99, [{"locker": 99}]), (100, [])])
def test_an_argument_outside_the_schemas_bounds_is_never_sent(lockers, locker, calls):
    outcome, sent = lockers("plain", said({"taken": [locker]}), FREE, f"not taken({locker})")
    assert (outcome.status, sent) == ("solved" if calls else "not_found", calls)


def test_a_given_argument_is_checked_against_the_schemas_pattern(lockers):
    assert lockers("plain", TAKEN, FREE, arguments={"note": "ok"})[1] == [
        {"locker": 4, "note": "ok"}
    ]
    outcome, calls = lockers("plain", TAKEN, FREE, arguments={"note": "NOT OK"})
    assert (outcome.status, calls) == ("not_found", []) and '"pattern"' in outcome.reason


@pytest.mark.parametrize("empty", [[], {}, set(), ()])
def test_an_empty_python_observation_is_complete(empty):
    assert fp.Agent([], lambda: empty).run(["not taken(4)"]).verified


def test_a_python_observation_may_have_a_field_named_error():
    assert fp.Agent([], lambda: {"error": "jam", "ok": False}).run(["error(jam)", "not ok"])


def test_an_observation_that_breaks_off_is_not_taken_for_the_whole():
    def observe():
        yield "taken(5)"
        raise OSError("cut off")

    outcome = World().agent(observe=observe).run(["not taken(4)"])
    assert (outcome.status, outcome.verified) == ("error", False) and "cut off" in outcome.reason


@pytest.mark.parametrize(
    "collect",
    [
        deque,
        frozenset,
        iter,
        lambda some: array("i", some),
        lambda some: dict.fromkeys(some).keys(),
        lambda some: dict(enumerate(some)).values(),
        lambda some: range(some[0], some[-1] + 1),
    ],
)
def test_any_collection_in_a_state_is_read_as_a_list(collect):
    agent = fp.Agent([], lambda: {"taken": collect([4, 5])})
    assert agent.run(["taken(4)", "taken(5)", "not taken(6)"])
    assert agent.run(["not taken(4)"]).status == "not_found"


def club(state, **settings):
    world = World()
    world.tool("expel(person)", removes=["member(?person)"])
    return world, world.agent(observe=lambda: state, **settings)


@pytest.mark.parametrize("as_keep", [False, True])
@pytest.mark.parametrize(
    ("known", "condition", "suggestion"),
    [
        ("Mira", "not member(mira)", "Mira"),
        (unicodedata.normalize("NFD", "Zoë"), "not member(Zoë)", "Zoe"),
        (" mira", "not member(mira)", " mira"),
        (42, "not member(0042)", "42"),
        (42, "not member(42.0)", "42"),
        ("miranda", "not member(mirand)", "miranda"),
        ("mira", "not MEMBER(mira)", "member"),
        ("mira", "not membr(mira)", "member"),
        ("mira", "not is_member(mira)", "member"),
        ("mira", "not members(mira)", "member"),
        ("mira", "member(Mira)", "mira"),
    ],
)
def test_a_name_close_to_a_known_name_is_refused(known, condition, suggestion, as_keep):
    world, agent = club({"member": [known], "open": True})
    with pytest.raises(fp.InputError, match=f'Did you mean "{suggestion}'):
        agent.run(["open"], keep=[condition]) if as_keep else agent.run([condition])
    assert world.calls == []


@pytest.mark.parametrize("goal", ["not member(ivo)", "not member(guest2)", "not banned(mira)"])
def test_any_other_unknown_name_is_new(goal):
    world, agent = club({"member": ["mira", "guest1"]})
    assert agent.run([goal]) and world.calls == []


def test_a_close_name_that_is_listed_in_facts_is_meant():
    assert club({"member": ["Mira"]}, facts=["member(mira)"])[1].run(["not member(mira)"])


def test_two_known_names_may_be_close():
    world = World("member(Mira)", "member(mira)")
    world.tool("expel(person)", removes=["member(?person)"])
    assert world.agent().run(["not member(mira)"]) and world.facts == {"member(Mira)"}


def test_a_name_that_was_split_at_its_comma_is_refused():
    with pytest.raises(fp.InputError, match="comma"):
        club(["member(ivo)", "member(Okafor, M)"])[1].run(['not member("Okafor, M")'])


def test_a_fact_as_a_key_is_read_as_that_fact():
    agent = fp.Agent([], lambda: {"member(mira)": True, "member(ivo)": False})
    assert agent.run(["member(mira)", "not member(ivo)"])


@pytest.mark.parametrize("guard", ["not reservd(?table)", "not is_reserved(?table)"])
def test_a_misspelt_guard_of_a_tool_is_refused_before_the_first_call(guard):
    world = World("reserved(t1)")
    world.tool("wipe(table)", adds=["clean(?table)"])
    world.tool("seat(table)", requires=["clean(?table)", guard], adds=["seated(?table)"])
    with pytest.raises(fp.InputError, match='Did you mean "reserved"'):
        world.agent().run(["seated(t1)"])
    assert world.calls == []


def test_a_guard_on_a_fact_that_has_never_held_is_met():
    world = World("reserved(t1)")
    world.tool("seat(table)", requires=["not wobbly(?table)"], adds=["seated(?table)"])
    assert world.agent().run(["seated(t2)"]) and world.calls == ["seat(t2)"]


def test_a_dict_is_no_goal():
    world = World()
    world.tool("ring", adds=["ringing"])
    with pytest.raises(fp.InputError):
        world.agent().run({"ringing": False})
    assert world.calls == []


@pytest.mark.parametrize("goal", [("asked", "?who"), 'asked("?who")'])
def test_a_question_mark_in_a_tuple_or_in_quotes_begins_a_name(goal):
    assert fp.Agent([], lambda: [("asked", "nobody")]).run([goal]).status == "not_found"
    assert fp.Agent([], lambda: [("asked", "?who")]).run([goal])


def hotel(room_id, need):
    """The room is dirty and the car is clean."""
    let = []
    tool = fp.tool(lambda room: let.append(room), name="let", requires=[need], adds=["let(?room)"])
    rooms, cars = [{"id": room_id, "clean": False}], [{"id": 3, "clean": True}]
    return World().agent(tool, observe=lambda: {"room": rooms, "car": cars, "let": let}), let


def test_a_field_of_two_tables_with_a_common_id_is_refused():
    agent, let = hotel(3, "clean(?room)")
    with pytest.raises(fp.InputError, match=r"room\.clean"):
        agent.run(["let(3)"])
    assert let == []


def test_a_field_with_its_table_is_that_tables_alone():
    agent, let = hotel(3, "room.clean(?room)")
    assert (agent.run(["let(3)"]).status, let) == ("not_found", [])
    assert agent.run(["car.clean(3)", "not room.clean(3)"])


def test_tables_without_a_common_id_need_no_prefix():
    assert hotel(8, "clean(?room)")[0].run(["clean(3)", "not clean(8)"])


def test_a_goal_that_is_refused_leaves_no_trace():
    agent = World("awake(cat)").agent()
    with pytest.raises(fp.InputError, match="2 arguments"):
        agent.run(["awake(cat, now)"])
    assert agent.run(["awake(cat)"])


def test_a_record_is_not_denied_by_its_name_in_place_of_its_id():
    agent = World().agent(observe=lambda: {"user": [{"id": 1, "name": "ida", "owner": True}]})
    with pytest.raises(fp.InputError, match=r"Did you mean not owner\(1\)"):
        agent.run(["not owner(ida)"])


def test_a_goal_that_was_solved_is_no_misspelling_once_its_object_is_gone(tmp_path):
    world = World("host(old_db)", "host(db)")
    world.tool("retire(host)", removes=["host(?host)"])
    assert all(world.agent(memory=tmp_path / "m").run(["not host(old_db)"]) for _ in range(2))


def test_a_pattern_in_facts_allows_any_new_name_there():
    world = World("user(maria)")
    world.tool("enrol(name)", adds=["user(?name)"])
    with pytest.raises(fp.InputError, match="maria"):
        world.agent().run(["user(mario)"])
    assert world.agent(facts=["user(?name)"]).run(["user(mario)"])


def test_a_given_argument_that_is_close_to_a_guarded_object_is_refused():
    world = World("sealed(Vault)")
    world.tool("empty(room)", requires=["not sealed(?room)"], adds=["emptied"])
    with pytest.raises(fp.InputError, match='Did you mean "Vault"'):
        world.agent().run(["emptied"], arguments={"room": "vault"})
