"""A model's replies, kept in SQLite so that a run replays exactly, even with no model."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from hashlib import blake2b

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError, StorageError
from foreplan.core.model import Chat, Generate, LanguageModel, Reply, Request
from foreplan.system.database import open_database
from foreplan.system.files import FilePath

VERSION = 1
_APPLICATION = 0x46504C43
_SCHEMA = """
CREATE TABLE replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE models (name TEXT PRIMARY KEY, identity TEXT NOT NULL);
"""


class CachedModel(LanguageModel):
    """Asks the model only what the file does not hold. Threads and processes can share the file.

    Given a name in place of a model, it replays the model that last went by that name, and a
    request that the file lacks is an error. Prompts are stored only as hashes.
    """

    def __init__(self, model: LanguageModel | str, path: FilePath) -> None:
        self.path = os.fspath(path)
        self._model = None if isinstance(model, str) else model
        self.name = model if isinstance(model, str) else model.name
        self._lock = threading.Lock()
        if self._model is None and not os.path.exists(self.path):
            raise InputError(f"{self.path}: there is no such cache to replay.")
        self._database = open_database(self.path, _SCHEMA, _APPLICATION, VERSION, "a call cache")
        with self._transaction() as database:
            if self._model:
                row = self.name, self._model.identity or self.name
                database.execute("INSERT OR REPLACE INTO models VALUES (?, ?)", row)
                traits = json.dumps(dict(self._model.traits))
                row_key = _traits_key(row[1])
                database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (row_key, traits))
            known = dict(database.execute("SELECT name, identity FROM models"))
        if self.name not in known:
            others = ", ".join(known) or "none"
            raise InputError(f'{self.path} has no replies of "{self.name}". It has: {others}.')
        self.identity = known[self.name]
        with self._transaction() as database:
            query = "SELECT reply FROM replies WHERE key = ?"
            stored = database.execute(query, (_traits_key(self.identity),)).fetchone()
        self.traits = json.loads(stored[0]) if stored else {}

    def worker(self) -> AbstractContextManager[None]:
        """The wrapped model's `worker()`. In a replay it does nothing."""
        return self._model.worker() if self._model else nullcontext()

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        """The stored replies, after asking the model for those that the file lacks."""
        keys = [_key(self.identity, request) for request in requests]
        stored = self._read(keys)
        if lacking := {key: r for key, r in zip(keys, requests, strict=True) if key not in stored}:
            if self._model is None:
                raise StorageError(
                    f"{self.path} lacks a reply that this run needs: it cannot replay."
                )
            replies = self._model.answer(list(lacking.values()), deadline)
            rows = [(key, json.dumps(vars(r))) for key, r in zip(lacking, replies, strict=True)]
            with self._transaction() as database:
                database.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?)", rows)
            # Another thread or process may have come first. Its reply is the one that will replay.
            stored |= self._read(list(lacking))
        return [stored[key] for key in keys]

    def close(self) -> None:
        """Close the file. The model that it wraps stays usable."""
        with self._lock:
            self._database.close()

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        with self._transaction() as database:
            query = "SELECT key, reply FROM replies WHERE key = ?"
            rows = [row for key in keys for row in database.execute(query, (key,))]
        return {key: _reply(text) for key, text in rows}

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise StorageError(f"{self.path}: {error}.") from None


def _key(identity: str, request: Request) -> bytes:
    """Part of the stored format: a change here loses every stored reply."""
    if isinstance(request, Generate):
        temperature = float(request.temperature)
        request = replace(request, temperature=temperature, seed=request.seed if temperature else 0)
    fields = vars(request) | {"model": identity, "kind": type(request).__name__}
    if not fields.get("several", True):
        del fields["several"]
    if isinstance(request.prompt, Chat):
        fields["prompt"] = vars(request.prompt)
    return blake2b(json.dumps(fields, sort_keys=True).encode(), digest_size=16).digest()


def _traits_key(identity: str) -> bytes:
    """A model's traits lie among its replies, so that a replay speaks to it in the same way."""
    return blake2b(json.dumps(["traits", identity]).encode(), digest_size=16).digest()


def _reply(text: str) -> Reply:
    fields = json.loads(text)
    lists = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Reply(**fields | lists)
