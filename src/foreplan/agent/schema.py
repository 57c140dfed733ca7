"""The tables of an agent's memory, and the way to them from version 1."""

import json
import os
import sqlite3
from contextlib import suppress
from typing import Any

from foreplan.agent.entry import Entry, decoded
from foreplan.agent.footprint import Footprint, footprint_of
from foreplan.domain.goal import read_goal
from foreplan.domain.rules import Literal
from foreplan.domain.secrets import is_secret_name, masked
from foreplan.domain.syntax import as_condition
from foreplan.domain.terms import MASK, NEW_OBJECTS, Secret, bound, revealed
from foreplan.system.atomic import PRIVATE
from foreplan.system.database import stored_version

VERSION = 2
APPLICATION = 0x46504C4D

SCHEMA = """
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    goal TEXT NOT NULL,
    status TEXT,                          -- NULL while it can be resumed.
    refusals TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX by_goal ON runs (goal, status);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    tool TEXT NOT NULL,
    version INTEGER,                      -- Of the tool. NULL after a migration.
    running INTEGER NOT NULL DEFAULT 1,
    open INTEGER NOT NULL DEFAULT 0,
    lesson INTEGER UNIQUE,                -- Its place in the order in which outcomes became known.
    revision INTEGER UNIQUE,              -- Its place in the order in which rows were last changed.
    entry TEXT NOT NULL,
    before TEXT NOT NULL,
    deviates INTEGER NOT NULL DEFAULT 0    -- Whether later runs may have to go by it.
);
CREATE INDEX in_flight ON calls (run) WHERE running;
CREATE INDEX by_run ON calls (run);
CREATE INDEX by_tool ON calls (tool, version, lesson);
CREATE INDEX deviating ON calls (tool, version) WHERE deviates;
CREATE INDEX migrated ON calls (tool) WHERE version IS NULL;
CREATE TABLE claims (                     -- The keys of the footprint of each open call.
    key TEXT NOT NULL,
    call INTEGER NOT NULL REFERENCES calls,
    PRIMARY KEY (key, call)
) WITHOUT ROWID;
CREATE INDEX by_call ON claims (call);
CREATE TABLE IF NOT EXISTS drafts (tool TEXT PRIMARY KEY, drafts TEXT NOT NULL);
"""


def claim(database: sqlite3.Connection, entry: Entry) -> None:
    """Make an open call easy to find by what it does, and a closed one no longer so."""
    if entry.is_open:
        rows = [(ascii(key), entry.id) for key in entry.footprint.keys]
        database.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?)", rows)
    else:
        database.execute("DELETE FROM claims WHERE call = ?", [entry.id])


def make_private(path: str) -> None:
    for ending in ("", "-wal", "-shm", ".lock"):
        with suppress(FileNotFoundError):
            os.chmod(path + ending, PRIVATE)


def migrate(database: sqlite3.Connection) -> None:
    """Within a transaction. Every run, call and draft is kept, with its secrets masked."""
    if stored_version(database) == VERSION:  # Another process came first.
        return
    secrets = _secrets_in(database)
    database.execute("ALTER TABLE calls RENAME TO old_calls")
    database.execute("ALTER TABLE runs RENAME TO old_runs")
    for statement in SCHEMA.split(";"):
        database.execute(statement)
    for number, goal, status in database.execute("SELECT * FROM old_runs"):
        literals = read_goal(json.loads(goal)).achieve
        hidden = {secret: Secret(secret) for secret in secrets}
        texts = [as_condition(Literal(masked(bound(a, hidden)), holds)) for a, holds in literals]
        key = json.dumps(sorted(texts))
        row = [number, key, None if status == "needs_approval" else status]
        database.execute("INSERT INTO runs (id, goal, status) VALUES (?, ?, ?)", row)
    old_calls = database.execute("SELECT id, run, open, lesson, entry, before FROM old_calls")
    for number, run, is_open, lesson, text, before in old_calls:
        entry = _entry(json.loads(text), secrets)
        entry.id, entry.is_running = number, entry.status is None
        entry.is_open = bool(is_open) and not entry.is_running
        states = [entry.is_running, entry.is_open]
        texts = [entry.encoded(), json.dumps(_masked(json.loads(before), secrets))]
        row = [number, run, entry.tool, *states, lesson, *texts, entry.status != "done"]
        database.execute("INSERT INTO calls VALUES (?, ?, ?, NULL, ?, ?, ?, NULL, ?, ?, ?)", row)
        claim(database, entry)
    for tool, text in database.execute("SELECT * FROM drafts").fetchall():
        drafts = json.loads(text)
        text = json.dumps(drafts | {"rules": _masked(drafts["rules"], secrets)})
        database.execute("UPDATE drafts SET drafts = ? WHERE tool = ?", [text, tool])
    database.execute("DROP TABLE old_calls")
    database.execute("DROP TABLE old_runs")
    database.execute(f"PRAGMA user_version = {VERSION}")


def _secrets_in(database: sqlite3.Connection) -> set[str]:
    """The values of secret parameters, and those that stand in secret facts alone.

    With `built(api)` beside it, `token(api)` is about an object, whose calls must keep its name.
    """
    given, marked, plain = set[str](), set[str](), set[str]()
    for text, before in database.execute("SELECT entry, before FROM calls"):
        old = json.loads(text)
        arguments = zip(old["parameters"], old["call"][1:], strict=False)
        changes = [atom for atom, _ in old["predicted"] + old["observed"]]
        given.update(value for name, value in arguments if is_secret_name(name))
        for atom in (*json.loads(before), *changes):
            for term in masked(tuple(atom))[1:]:
                (marked if isinstance(term, Secret) else plain).add(revealed(term))
    return given | (marked - plain)


def _entry(old: dict[str, Any], secrets: set[str]) -> Entry:
    """Version 1 did not note which changes a plan needed, so they all count."""
    tool, *values = _masked(old["call"], secrets)
    arguments = dict(zip(old["parameters"], values, strict=False))
    predicted = _masked(old["predicted"], secrets)
    new = {
        "tool": tool,
        "arguments": arguments,
        "derived": values[len(arguments) :],
        "predicted": predicted,
        "served": predicted,
        "observed": _masked(old["observed"], secrets),
        "footprint": Footprint(""),
        "raised": old["status"] in ("error", "timeout"),
        "placeholders": list(NEW_OBJECTS),
    }
    entry = decoded(json.loads(json.dumps(old | new)))
    entry.footprint = footprint_of(entry.call, entry.predicted, entry.served, {}, ())
    return entry


def _masked(value: Any, secrets: set[str]) -> Any:
    """The atoms in nested lists, without these objects."""
    if not isinstance(value, list) or not value:
        return value
    if isinstance(value[0], str):
        return [value[0], *[MASK if term in secrets else term for term in value[1:]]]
    return [_masked(part, secrets) for part in value]
