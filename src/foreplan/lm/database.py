"""Opening an SQLite file that threads and processes share."""

import sqlite3
from contextlib import nullcontext

from filelock import FileLock

from foreplan.core.errors import InputError

IN_MEMORY = ":memory:"


def open_database(
    path: str, schema: str, application: int, version: int, what: str
) -> sqlite3.Connection:
    """Make the file if it is new. Refuse one of another kind, or of a later version."""
    try:
        database = sqlite3.connect(path, timeout=60, check_same_thread=False)
        # Turning WAL on does not wait for other connections, so first openers take turns.
        with nullcontext() if path == IN_MEMORY else FileLock(f"{path}.lock"):
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                database.execute("PRAGMA journal_mode = WAL")
                marks = f"PRAGMA application_id = {application}; PRAGMA user_version = {version};"
                database.executescript(f"BEGIN; {schema} {marks} COMMIT;")
        if database.execute("PRAGMA application_id").fetchone()[0] != application:
            raise InputError(f"{path} is a database, but not {what}.")
        if (found := database.execute("PRAGMA user_version").fetchone()[0]) > version:
            raise InputError(f"{path} has format {found}, which needs a newer foreplan.")
        # In WAL mode this loses nothing when a process dies, and spares a flush for each write.
        database.execute("PRAGMA synchronous = NORMAL")
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"{path}: cannot use it as {what}: {error}.") from None
    return database
