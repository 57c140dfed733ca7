"""Reading a user's text file, and pointing at a place in it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

from foreplan.core.errors import InputError

FilePath = str | os.PathLike[str]

MAX_CHARACTERS = 64_000_000

# Bytes that did not decode, and the zero bytes of UTF-16 and binary files.
_NOT_TEXT = "[\x00\udc80-\udcff]"


@dataclass(frozen=True)
class Source:
    """Text with the name that error messages give it."""

    name: str
    text: str
    first_line: int = 1

    def error(self, offset: int, message: str) -> InputError:
        """An error that begins `name:line:column:`."""
        line = self.text.count("\n", 0, offset) + self.first_line
        column = offset - self.text.rfind("\n", 0, offset)
        return InputError(f"{self.name}:{line}:{column}: {message}")

    def require_utf8(self) -> None:
        """Refuse text that did not decode. A reader first drops what it skips, like comments."""
        if found := re.search(_NOT_TEXT, self.text):
            raise self.error(found.start(), "this is not UTF-8 text. Save the file as UTF-8.")


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    """Bytes that are not UTF-8 are kept, so that `Source.require_utf8` can point at them."""
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            yield file
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot read it: {error.strerror}.") from None


def read_source(path: FilePath) -> Source:
    """A file's text, whatever its line ends, without a byte-order mark or a code fence."""
    name = os.fspath(path)
    with open_text(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name}: the file is past the limit of {MAX_CHARACTERS:,} characters.")
    return Source(name, unfenced(text))


def unfenced(text: str) -> str:
    """Language models put a Markdown code fence around a file. Lines keep their numbers."""
    if not (opening := re.match(r"(\s*+)```[\w-]*+[ \t\r]*+(?=\n)", text)):
        return text
    inner = text[opening.end() :].rstrip()
    return opening[1] + inner.removesuffix("```") if inner.endswith("\n```") else text
