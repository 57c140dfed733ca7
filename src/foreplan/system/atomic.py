"""Replacing a file all at once."""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from foreplan.core.errors import InputError
from foreplan.system.files import FilePath

PRIVATE = 0o600
"""The mode of a file that only its owner can read."""


def write_text(path: FilePath, text: str, *, private: bool = False) -> None:
    """Write UTF-8 text. After any error, a file that was there is as it was."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or /dev/stdout must be written to, not replaced by a file.
            with open(path, "wb") as file:
                file.write(text.encode())
        else:
            with replacing(path, private) as draft, open(draft, "wb") as file:
                file.write(text.encode())
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot write it: {error.strerror}.") from None


def write_json(path: FilePath, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_json_lines(path: FilePath, rows: Iterable[object], *, private: bool = False) -> None:
    write_text(path, "".join(f"{json.dumps(row)}\n" for row in rows), private=private)


@contextmanager
def replacing(path: FilePath, private: bool = False) -> Iterator[str]:
    """A file to write, which takes the place of `path` once it is whole and on the disk."""
    target = os.path.realpath(path)
    # Beside the target, since a rename is atomic only within one file system.
    draft = os.path.join(os.path.dirname(target), f".foreplan-{os.urandom(8).hex()}.tmp")
    try:
        mode = None
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL, PRIVATE if private else 0o666))
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(os.stat(target).st_mode) & (PRIVATE if private else 0o7777)
            os.chmod(draft, mode | stat.S_IWUSR)
        yield draft
        with open(draft, "r+b") as file:
            os.fsync(file.fileno())
        if mode is not None:
            os.chmod(draft, mode)
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.unlink(draft)
