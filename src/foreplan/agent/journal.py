"""The journal of runs and calls, in an SQLite file that processes can share."""

import json
import os
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec
from filelock import FileLock, Timeout

from foreplan.agent.entry import Entry, decoded
from foreplan.agent.schema import APPLICATION, SCHEMA, VERSION, claim, make_private, migrate
from foreplan.core.errors import StorageError
from foreplan.domain.terms import is_new
from foreplan.domain.transition import Transition
from foreplan.learning.history import RECENT
from foreplan.system.atomic import PRIVATE, write_json_lines
from foreplan.system.database import IN_MEMORY, open_database, stored_version
from foreplan.system.files import FilePath

RESUMABLE = ("needs_approval", "needs_input", "error")
"""A run that stops so is taken up by the next for the same goal."""


class Refusal(NamedTuple):
    call: str
    effects: Sequence[tuple[tuple[str | None, ...], bool]]
    """Each fact, with None for any object, and whether it was to hold."""
    repeats: Sequence[int] = ()
    """The entries of the earlier calls that it would have repeated."""


class Latest(NamedTuple):
    """The highest number of each kind in the journal."""

    run: int
    call: int
    lesson: int
    revision: int


class Journal:
    """A run holds a lock file while it lives, which tells a crash from work in progress."""

    def __init__(self, path: FilePath | None, *, read_only: bool = False) -> None:
        """A `read_only` journal is a copy in memory, so that an older file stays as it is."""
        self.path = IN_MEMORY if path is None else os.fspath(path)
        # The process may change its folder, and another may know the file by a link.
        self._real = os.path.realpath(self.path)
        self.run = 0
        self._locks: dict[int, FileLock | None] = {}
        self._flushes = False
        self._database = open_database(
            self.path, SCHEMA, APPLICATION, VERSION, "an agent's memory", private=True
        )
        try:
            if stored_version(self._database) < VERSION:
                self._migrate(read_only)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def begin_run(self, goal: Sequence[str]) -> tuple[list[Entry], list[Refusal]]:
        """Take up an unfinished run for this goal, with its calls and refusals; or start one."""
        key = json.dumps(sorted(goal))
        unfinished = "SELECT id, refusals FROM runs WHERE goal = ? AND status IS NULL ORDER BY -id"
        with self._writing() as database:
            for run, refusals in database.execute(unfinished, [key]).fetchall():
                if self._take(run):
                    with self._decoding():
                        refused = msgspec.convert(json.loads(refusals), list[Refusal])
                    return self._entries("run = ? ORDER BY id", run), refused
            new = database.execute("INSERT INTO runs (goal) VALUES (?)", [key]).lastrowid
            if not self._take(new or 0):
                raise StorageError(f"{self.path}: a run on an earlier copy is still going.")
        return [], []

    def end_run(self, status: str | None, thread: Future[Any] | None = None) -> None:
        """With no status, the run can be resumed. It counts as alive until its `thread` ends."""
        run, self.run = self.run, 0
        try:
            if run and status:
                self._write("UPDATE runs SET status = ? WHERE id = ?", status, run)
        finally:
            if thread:
                thread.add_done_callback(lambda _: self._release(run))
            else:
                self._release(run)

    def keep_refusals(self, refusals: Sequence[Refusal]) -> None:
        with self._writing(flush=True):
            self._write("UPDATE runs SET refusals = ? WHERE id = ?", json.dumps(refusals), self.run)

    def was_solved(self, goal: Sequence[str]) -> bool:
        query = "SELECT 1 FROM runs WHERE goal = ? AND status = 'solved' LIMIT 1"
        return bool(self._rows(query, json.dumps(sorted(goal))))

    def latest(self) -> Latest:
        columns = ("id", "runs"), ("id", "calls"), ("lesson", "calls"), ("revision", "calls")
        parts = [f"(SELECT coalesce(max({column}), 0) FROM {table})" for column, table in columns]
        return Latest(*self._rows(f"SELECT {', '.join(parts)}")[0])

    def was_made(self, tool: str, call: str, since: int) -> bool:
        """Whether that call has an entry after the one with this number."""
        entries = self._entries("id > ? AND +tool = ?", since, tool)
        return any(entry.footprint.call == call for entry in entries)

    def data_version(self) -> int:
        """Changes whenever another process or agent writes."""
        return int(self._rows("PRAGMA data_version")[0][0])

    def begin_call(self, entry: Entry, version: int, is_clear: Callable[[], bool]) -> bool:
        """Journal a call before it is made, if it still `is_clear` once no one else can write."""
        with self._writing(flush=not entry.idempotent) as database:
            if not is_clear():
                return False
            row = [self.run, entry.tool, version, entry.encoded(), json.dumps(list(entry.before))]
            query = "INSERT INTO calls (run, tool, version, entry, before) VALUES (?, ?, ?, ?, ?)"
            entry.id, entry.run = database.execute(query, row).lastrowid or 0, self.run
        return True

    def record(self, entry: Entry, *, teaches: bool = False, deviates: bool = False) -> None:
        """Journal what is now known of a call. If it `teaches`, it becomes the latest lesson.

        It `deviates` if it may speak against its tool's rule in later runs too.
        """
        columns = "running = ?, open = ?, entry = ?, deviates = deviates OR ?"
        for counter in ("revision", "lesson") if teaches else ("revision",):
            columns += f", {counter} = (SELECT coalesce(max({counter}), 0) + 1 FROM calls)"
        row = [entry.is_running, entry.is_open, entry.encoded(), deviates, entry.id]
        with self._writing() as database:
            database.execute(f"UPDATE calls SET {columns} WHERE id = ?", row)
            claim(database, entry)

    def running_calls(self) -> list[tuple[Entry, bool]]:
        """The calls of other runs that have not ended, each with whether its process lives."""
        if not (runs := self._rows("SELECT run FROM calls WHERE running AND run != ?", self.run)):
            return []
        # In this order: a run that is found dead can write no more.
        dead = {run for (run,) in runs if not self._is_alive(run)}
        entries = self._entries("running AND run != ?", self.run)
        return [(entry, entry.run not in dead) for entry in entries]

    def open_calls(self, keys: Collection[str]) -> list[Entry]:
        """Those whose footprint has one of the keys."""
        claimed = "SELECT call FROM claims WHERE key IN (SELECT value FROM json_each(?))"
        return self._entries(f"id IN ({claimed}) ORDER BY id", json.dumps(list(map(ascii, keys))))

    def changed_since(self, revision: int) -> tuple[list[Entry], int]:
        """The calls of other runs that have been recorded since, and the latest revision."""
        last = self.latest().revision
        where = "revision > ? AND revision <= ? AND run != ?"
        return self._entries(where, revision, last, self.run), last

    def lessons(self, versions: Mapping[str, int], after: int, last: int) -> list[Entry]:
        """The latest outcomes of these versions of these tools, oldest first."""
        recent = (
            "SELECT id FROM calls WHERE tool = key AND version = value AND lesson > ?2 "
            f"AND lesson <= ?3 ORDER BY lesson DESC LIMIT {RECENT}"
        )
        ids = f"SELECT own.id FROM json_each(?1), calls AS own WHERE own.id IN ({recent})"
        return self._entries(f"id IN ({ids}) ORDER BY lesson", json.dumps(versions), after, last)

    def deviating(self, versions: Mapping[str, int]) -> list[str]:
        """Those of these tools that have a call that deviates."""
        deviates = "SELECT 1 FROM calls WHERE deviates AND tool = key AND version = value"
        query = f"SELECT key FROM json_each(?) WHERE EXISTS ({deviates})"
        return [name for (name,) in self._rows(query, json.dumps(versions))]

    def adopt(self, versions: Mapping[str, int]) -> None:
        """Migrated calls belong to the first version of their tool that meets them."""
        if self._rows("SELECT 1 FROM calls WHERE version IS NULL LIMIT 1"):
            with self._writing() as database:
                query = "UPDATE calls SET version = ?2 WHERE tool = ?1 AND version IS NULL"
                database.executemany(query, versions.items())

    def drafts(self) -> dict[str, str]:
        return dict(self._rows("SELECT tool, drafts FROM drafts"))

    def keep_drafts(self, drafts: Mapping[str, str]) -> None:
        with self._writing() as database:
            database.executemany("INSERT OR REPLACE INTO drafts VALUES (?, ?)", drafts.items())

    def transitions(self) -> list[Transition]:
        """Every outcome in order. A result that no call of a tool has named is left out."""
        found = [entry.transition for entry in self._entries("lesson > 0 ORDER BY lesson")]
        named = {t.call.name for t in found if not any(map(is_new, t.derived[-1:]))}
        return [t if t.call.name in named else t._replace(derived=()) for t in found]

    def export(self, path: FilePath) -> int:
        """Write the log that `foreplan learn` reads, and give its number of calls."""
        if os.path.realpath(path) == self._real:
            raise StorageError(f"{self.path}: the log would overwrite the memory.")
        rows = [
            {
                "before": sorted(transition.before.facts),
                "call": (transition.call.name, *transition.values),
                "after": sorted(transition.after.facts),
                "success": transition.success,
            }
            for transition in self.transitions()
        ]
        write_json_lines(path, rows, private=True)
        return len(rows)

    def _migrate(self, read_only: bool) -> None:
        if read_only:
            file, self._database = self._database, sqlite3.connect(IN_MEMORY)
            file.backup(self._database)
            file.close()
        with self._decoding(), self._writing(flush=True) as database:
            if not read_only:
                make_private(self._real)
            migrate(database)
        # Old pages may hold secrets. If another process is reading, its own close clears the log.
        with suppress(sqlite3.OperationalError):
            self._database.execute("VACUUM")
            self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _entries(self, where: str, *values: object) -> list[Entry]:
        query = f"SELECT entry, before, id, run, running, open FROM calls WHERE {where}"
        entries = []
        for text, before, number, run, running, is_open in self._rows(query, *values):
            with self._decoding():
                entries.append(entry := decoded(json.loads(text)))
                entry.before = frozenset(map(tuple, json.loads(before)))
            entry.id, entry.run = number, run
            entry.is_running, entry.is_open = bool(running), bool(is_open)
        return entries

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except (ValueError, TypeError, KeyError) as error:
            raise StorageError(f"{self.path}: the journal is damaged: {error}.") from None

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StorageError(f"{self.path}: {error}.") from None

    def _write(self, query: str, *values: object) -> None:
        with self._writing() as database:
            database.execute(query, values)

    @contextmanager
    def _writing(self, flush: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction, or a part of one. With `flush`, it outlasts a power cut too."""
        try:
            if self._database.in_transaction:
                yield self._database
                return
            if flush != self._flushes:
                self._database.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                self._flushes = flush
            with self._database as database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"{self.path}: {error}.") from None

    def _take(self, run: int) -> bool:
        if run in self._locks:
            return False
        lock = None if self.path == IN_MEMORY else self._locked(run)
        if lock or self.path == IN_MEMORY:
            self.run, self._locks[run] = run, lock
        return self.run == run

    def _release(self, run: int) -> None:
        if lock := self._locks.pop(run, None):
            with suppress(OSError):
                os.unlink(lock.lock_file)
            lock.release()

    def _is_alive(self, run: int) -> bool:
        if run in self._locks or self.path == IN_MEMORY:
            return run in self._locks
        # Within a transaction, so that no run that is being resumed finds its lock taken by this.
        with self._writing():
            if lock := self._locked(run):
                lock.release()
        return lock is None

    def _locked(self, run: int) -> FileLock | None:
        lock = FileLock(f"{self._real}.run-{run}.lock", mode=PRIVATE, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return lock
