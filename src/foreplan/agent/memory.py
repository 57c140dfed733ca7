"""The journal of calls and the model's drafts, in an SQLite file that processes can share."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from foreplan.agent.facts import NEW_OBJECTS
from foreplan.agent.outcome import StepStatus
from foreplan.core.atomic import write_json_lines
from foreplan.core.errors import StorageError
from foreplan.core.files import FilePath
from foreplan.learning.history import RECENT
from foreplan.lm.database import IN_MEMORY, open_database
from foreplan.strips.facts import State, changed, read_fact
from foreplan.strips.rules import Atom, Literal

VERSION = 1

_APPLICATION = 0x46504C4D
_SCHEMA = """
CREATE TABLE runs (id INTEGER PRIMARY KEY, goal TEXT NOT NULL, status TEXT);
CREATE INDEX unfinished ON runs (goal) WHERE status IS NULL OR status = 'needs_approval';
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    tool TEXT NOT NULL,
    given TEXT NOT NULL,     -- The call as the function sees it.
    open INTEGER NOT NULL,   -- Whether what came of it is still in doubt.
    ended REAL,
    lesson INTEGER UNIQUE,   -- Its place in the order in which outcomes became known.
    entry TEXT NOT NULL,
    before TEXT NOT NULL
);
CREATE INDEX in_doubt ON calls (id) WHERE open;
CREATE INDEX of_run ON calls (run);
CREATE INDEX of_tool ON calls (tool, lesson);
CREATE INDEX alike ON calls (given, ended);
CREATE TABLE drafts (tool TEXT PRIMARY KEY, drafts TEXT NOT NULL);
"""


class Entry(msgspec.Struct):
    """One call. Neither results nor the text of errors are kept: they may hold secrets."""

    call: Atom
    parameters: tuple[str, ...]
    """The function's. The call's further arguments are the rule's."""
    idempotent: bool
    source: str
    confidence: float
    risk: str
    predicted: list[Literal]
    status: StepStatus | None = None
    """None from the intent until the outcome is known."""
    observed: list[Literal] = []
    worked: bool | None = None
    """None if there is nothing to learn from it."""
    before: State = frozenset()
    id: int = 0
    run: int = 0

    @property
    def given(self) -> Atom:
        return self.call[: 1 + len(self.parameters)]

    @property
    def after(self) -> State:
        return changed(self.before, self.observed)


class Memory:
    """A run holds a lock file while it lives, which tells a crash from work in progress."""

    def __init__(self, path: FilePath | None) -> None:
        self.path = IN_MEMORY if path is None else os.fspath(path)
        # The process may change its folder, and another may know the file by a link.
        self._real = os.path.realpath(self.path)
        self._database = open_database(
            self.path, _SCHEMA, _APPLICATION, VERSION, "an agent's memory"
        )
        self._taught = 0
        self._own: set[int] = set()
        self.run = 0
        self._lock: FileLock | None = None
        self._flushes = False

    def close(self) -> None:
        self._database.close()

    def begin(self, goal: Sequence[str]) -> list[Entry]:
        """Take up an unfinished run for this goal, and give its calls; or start a new one."""
        key = json.dumps(sorted(goal))
        unfinished = "goal = ? AND (status IS NULL OR status = 'needs_approval')"
        with self._writing() as database:
            runs = database.execute(f"SELECT id FROM runs WHERE {unfinished}", [key]).fetchall()
            if not any(self._take(run) for (run,) in runs):
                new = database.execute("INSERT INTO runs (goal) VALUES (?)", [key]).lastrowid
                if not self._take(new or 0):
                    raise StorageError(f"{self.path}: a run on an earlier copy is still going.")
            database.execute("UPDATE runs SET status = NULL WHERE id = ?", [self.run])
        return self._entries("run = ? ORDER BY id", self.run)

    def end(self, status: str | None) -> None:
        """With no status, the run is left as a crash would leave it."""
        try:
            if self.run and status:
                with self._writing() as database:
                    if status == "solved":
                        # A call that returned has nothing in flight, and its job is done.
                        returned = "json_extract(entry, '$.status') IN ('differed', 'no_effect')"
                        query = f"UPDATE calls SET open = 0 WHERE run = ? AND open AND {returned}"
                        database.execute(query, [self.run])
                    database.execute("UPDATE runs SET status = ? WHERE id = ?", [status, self.run])
        finally:
            if self._lock:
                _let_go(self._lock)
            self.run, self._lock = 0, None

    def intend(self, entry: Entry, observed_at: float) -> bool:
        """Journal a call before it is made.

        False if it must not be made twice, and another run has made it since that observation or
        is making it now.
        """
        given = json.dumps(entry.given)
        rivals = "SELECT 1 FROM calls WHERE given = ? AND"
        query = f"{rivals} ended IS NULL UNION {rivals} ended BETWEEN ? AND ? AND run != ?"
        with self._writing(flush=not entry.idempotent) as database:
            values = [given, given, observed_at, time.time(), self.run]
            if not entry.idempotent and database.execute(query, values).fetchall():
                return False
            before = json.dumps(list(entry.before))
            row = [self.run, entry.call[0], given, _encoded(entry), before]
            columns = "run, tool, given, open, entry, before"
            added = database.execute(f"INSERT INTO calls ({columns}) VALUES (?,?,?,1,?,?)", row)
        entry.id, entry.run = added.lastrowid or 0, self.run
        return True

    def record(self, entry: Entry, *, in_doubt: bool) -> None:
        """Journal what came of a call."""
        with self._writing() as database:
            lesson = None
            if entry.worked is not None:
                lesson = (database.execute("SELECT max(lesson) FROM calls").fetchone()[0] or 0) + 1
            query = "UPDATE calls SET open = ?, ended = ?, lesson = ?, entry = ? WHERE id = ?"
            database.execute(query, [in_doubt, time.time(), lesson, _encoded(entry), entry.id])
        self._own.add(lesson or 0)

    def settle(self, entries: Sequence[int]) -> None:
        """These calls no longer stand in the way of others."""
        if entries:
            with self._writing() as database:
                database.executemany("UPDATE calls SET open = 0 WHERE id = ?", zip(entries))

    def doubts(self) -> list[Entry]:
        """The calls whose outcome nobody knows, but for those that are being made just now."""
        calling = self._rows("SELECT run FROM calls WHERE open AND ended IS NULL")
        # In this order: a run that is found dead can write no more.
        dead = {run for (run,) in calling if not self._is_alive(run)}
        return [one for one in self._entries("open ORDER BY id") if one.status or one.run in dead]

    def is_own(self, entry: Entry, goal: Sequence[str]) -> bool:
        """Whether the call was made for this goal, in a run that did not reach it."""
        query = "SELECT 1 FROM runs WHERE id = ? AND goal = ? AND status IS NOT 'solved'"
        return bool(self._rows(query, entry.run, json.dumps(sorted(goal))))

    def news(self, tools: Sequence[str]) -> list[Entry]:
        """Each tool's latest outcomes that this object has neither written nor given before."""
        ((last,),) = self._rows("SELECT coalesce(max(lesson), 0) FROM calls")
        lessons: list[int] = []
        if last - self._taught > len(self._own - {0}):
            query = "SELECT lesson FROM calls WHERE tool = ? AND lesson BETWEEN ? AND ?"
            query += f" ORDER BY lesson DESC LIMIT {RECENT}"
            lessons = [n for t in tools for (n,) in self._rows(query, t, self._taught + 1, last)]
        new, self._taught, self._own = sorted(set(lessons) - self._own), last, set()
        return [entry for lesson in new for entry in self._entries("lesson = ?", lesson)]

    def drafts(self) -> dict[str, str]:
        return dict(self._rows("SELECT tool, drafts FROM drafts"))

    def keep_drafts(self, drafts: dict[str, str]) -> None:
        with self._writing() as database:
            database.executemany("INSERT OR REPLACE INTO drafts VALUES (?, ?)", drafts.items())

    def observations(self) -> Iterator[tuple[State, Atom, State, bool]]:
        """Every outcome in order, as `Learner.observe` takes it."""
        lessons = self._rows("SELECT lesson, entry FROM calls WHERE lesson > 0 ORDER BY lesson")
        calls = (json.loads(entry)["call"] for _, entry in lessons)
        with_results = {call[0] for call in calls if call[-1] not in NEW_OBJECTS}
        for lesson, _ in lessons:
            for one in self._entries("lesson = ?", lesson):
                call = one.call if one.call[0] in with_results else one.given
                yield one.before, call, one.after, bool(one.worked)

    def export(self, path: FilePath) -> int:
        """Write the log that `foreplan learn` reads, and give its number of calls."""
        if os.path.realpath(path) == self._real:
            raise StorageError(f"{self.path}: the log would overwrite the memory.")
        rows = [
            {"before": sorted(old), "call": call, "after": sorted(new), "success": ok}
            for old, call, new, ok in self.observations()
        ]
        write_json_lines(path, rows)
        return len(rows)

    def _entries(self, where: str, *values: object) -> list[Entry]:
        rows = self._rows(f"SELECT id, run, entry, before FROM calls WHERE {where}", *values)
        entries = []
        try:
            for number, run, text, before in rows:
                entries.append(entry := msgspec.convert(json.loads(text), Entry))
                entry.id, entry.run = number, run
                entry.before = frozenset([read_fact(tuple(f)) for f in json.loads(before)])
        except (ValueError, TypeError) as error:
            raise StorageError(f"{self.path}: the journal is damaged: {error}.") from None
        return entries

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StorageError(f"{self.path}: {error}.") from None

    @contextmanager
    def _writing(self, flush: bool = False) -> Iterator[sqlite3.Connection]:
        """With `flush`, what is written outlasts a power cut too."""
        try:
            if flush != self._flushes:
                self._database.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                self._flushes = flush
            with self._database as database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"{self.path}: {error}.") from None

    def _take(self, run: int) -> bool:
        if self.path != IN_MEMORY:
            self._lock = self._locked(run)
            if self._lock is None:
                return False
        self.run = run
        return True

    def _is_alive(self, run: int) -> bool:
        if run == self.run or self.path == IN_MEMORY:
            return False
        if lock := self._locked(run):
            lock.release()
        return lock is None

    def _locked(self, run: int) -> FileLock | None:
        lock = FileLock(f"{self._real}.run-{run}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return lock


def _let_go(lock: FileLock) -> None:
    with suppress(OSError):
        os.unlink(lock.lock_file)
    lock.release()


def _encoded(entry: Entry) -> str:
    fields = msgspec.structs.asdict(entry)
    return json.dumps({key: fields[key] for key in fields if key not in ("before", "id", "run")})
