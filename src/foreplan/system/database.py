"""Opening an SQLite file that threads and processes share."""

import os
import sqlite3
from contextlib import nullcontext

from filelock import FileLock

from foreplan.core.errors import InputError
from foreplan.system.atomic import PRIVATE

IN_MEMORY = ":memory:"


def open_database(
    path: str, schema: str, application: int, version: int, what: str, *, private: bool = False
) -> sqlite3.Connection:
    """Make the file if it is new. Refuse one of another kind, or of a later version.

    A `private` file is made for its owner alone. SQLite gives its side files the same mode.
    """
    try:
        # Turning WAL on does not wait for other connections, so first openers take turns.
        with nullcontext() if path == IN_MEMORY else _lock(f"{path}.lock", private):
            is_new = path != IN_MEMORY and not (os.path.exists(path) and os.path.getsize(path))
            database = sqlite3.connect(path, timeout=60, check_same_thread=False)
            if private and is_new:
                os.chmod(path, PRIVATE)
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                database.execute("PRAGMA journal_mode = WAL")
                marks = f"PRAGMA application_id = {application}; PRAGMA user_version = {version};"
                database.executescript(f"BEGIN; {schema} {marks} COMMIT;")
        if database.execute("PRAGMA application_id").fetchone()[0] != application:
            raise InputError(f"{path} is a database, but not {what}.")
        if (found := stored_version(database)) > version:
            raise InputError(f"{path} has format {found}, which needs a newer foreplan.")
        # In WAL mode this loses nothing when a process dies, and spares a flush for each write.
        database.execute("PRAGMA synchronous = NORMAL")
        # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere this does nothing.
        database.execute("PRAGMA fullfsync = ON")
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"{path}: cannot use it as {what}: {error}.") from None
    return database


def stored_version(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    return version


def _lock(path: str, private: bool) -> FileLock:
    return FileLock(path, mode=PRIVATE) if private else FileLock(path)
