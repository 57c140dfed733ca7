import json
import re

import pytest

from foreplan import InputError
from foreplan.learning import logs

GOOD = '{"before": ["at(a, x)"], "call": "go(a, x, y)", "after": ["at(a, y)"], "success": true}'
TRACE = "(:trajectory\n(:state (at a x))\n(:action (go a x y))\n(:state (at a y)))"
STATES = {"before": ["at a x"], "after": ["at a y"]}


def learned(tmp_path, content):
    (path := tmp_path / "log").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return logs.learn(path).domain()


@pytest.mark.parametrize(
    "content",
    [
        TRACE,
        f"\n; a comment\n{TRACE.upper()}",
        f"\ufeff\r\n{GOOD}\r\n\r\n",
        *map(
            json.dumps,
            [
                {"state": ["(at a x)"], "action": "(go a x y)", "next_state": ["(at a y)"], "t": 1},
                {
                    "pre": [["at", "a", "x"]],
                    "call": ["go", "a", "x", "y"],
                    "post": [["at", "a", "y"]],
                },
                {**STATES, "tool": "go", "args": {"who": "a", "from": "x", "to": "y"}, "ok": True},
                {**STATES, "call": {"name": "go", "arguments": ["a", "x", "y"]}},
                {**STATES, "call": "go a x y", "after": {"at a x": False, "at a y": True}},
            ],
        ),
    ],
)
def test_every_spelling_teaches_the_same(tmp_path, content):
    assert learned(tmp_path, content) == learned(tmp_path, GOOD)


def test_named_arguments_may_come_in_any_order(tmp_path):
    orders = [{"who": "a", "from": "x", "to": "y"}, {"to": "y", "who": "a", "from": "x"}]
    lines = [json.dumps({**STATES, "call": "go", "args": order}) for order in orders]
    assert learned(tmp_path, "\n".join(lines)) == learned(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (GOOD[:-9], "not valid JSON"),
        ("[1]", "expected `object`"),
        (GOOD.replace("after", "aftr"), 'the key "after" is missing'),
        (GOOD.replace("true", '"false"'), "expected `bool`"),
        (GOOD.replace("at(a, y)", "at(a, y"), "expected a name and its arguments"),
        (GOOD.replace("at(a, y)", "at(a)"), '"at" has 2 arguments elsewhere, not 1'),
        (GOOD.replace("x, y", "x"), '"go" has 3 arguments elsewhere, not 2'),
        (GOOD.replace("{", '{"state": [], '), '"before" and "state" mean the same'),
        (GOOD.replace("go", "g\udce9"), "this is not UTF-8"),
        ('{"label": ' + "[" * 5000, "not valid JSON"),
        (" " * 9000 + GOOD, "the line is past the limit"),
    ],
    ids=lambda text: text[:20].encode("ascii", "replace").decode(),
)
def test_a_malformed_line_is_named(tmp_path, monkeypatch, line, message):
    monkeypatch.setattr(logs, "MAX_LINE", 8000)
    with pytest.raises(InputError, match=f"log:3: {re.escape(message)}"):
        learned(tmp_path, f"{GOOD}\n\n{line}\n{GOOD}".encode(errors="surrogateescape"))


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("(at a y)", "(at a)", "4:9"),
        ("(at a y)", "(not (at a x))", "4:9"),
        ("(at a y)", "at", "4:9"),
        ("(at a y)", "()", "4:9"),
        ("(:action (go a x y))", "(:state)", "3:1"),
        ("\n(:state (at a y))", "", "3:21"),
        (":trajectory", "define", "1:1"),
    ],
)
def test_a_malformed_trace_is_pointed_at(tmp_path, old, new, place):
    with pytest.raises(InputError, match=f"log:{place}: "):
        learned(tmp_path, TRACE.replace(old, new))
