"""JSON text as a typed value, with errors that give the line."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from foreplan.core.errors import InputError
from foreplan.system.files import FilePath, Source, read_source

T = TypeVar("T")
Path = Sequence[str | int]


def read_json(source: Source, shape: type[T]) -> T:
    """The file's one value. A repeated key is an error, since JSON would drop its first value."""
    source.require_utf8()

    def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(value := dict(pairs)) < len(pairs):
            raise _repeated_key(source)
        return value

    try:
        return msgspec.convert(value := json.loads(source.text, object_pairs_hook=unique), shape)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise source.error(error.pos, "expected one JSON value, but more follows.") from None
        raise source.error(error.pos, f"not valid JSON: {error.msg.lower()}.") from None
    except msgspec.ValidationError as error:
        raise _wrong_shape(source, value, shape, str(error)) from None
    except RecursionError:
        raise source.error(0, "the JSON nests past the limit of Python's reader.") from None
    except InputError:
        raise
    except ValueError as error:  # A number of thousands of digits.
        raise source.error(0, f"not usable JSON: {error}") from None


def read_json_file(path: FilePath, shape: type[T]) -> T:
    return read_json(read_source(path), shape)


def error_at(source: Source, path: Path, message: str) -> InputError:
    """An error at the key or item that `path` leads to."""
    offset = next((offset for here, offset in _places(source.text) if here == list(path)), 0)
    return source.error(offset, message)


def line_of_items(source: Source) -> Iterator[int]:
    """The line on which each item of a top-level list begins."""
    line, counted_to = source.first_line, 0
    for path, offset in _places(source.text):
        if len(path) == 1:
            line, counted_to = line + source.text.count("\n", counted_to, offset), offset
            yield line


def _wrong_shape(source: Source, value: Any, shape: object, complaint: str) -> InputError:
    message, _, place = complaint.partition(" - at `$")
    path: list[str | int] = []
    part = value
    for key, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", place):
        if index == "...":
            key = _key_at_fault(part, value, shape, complaint)
            place = place.replace("[...]", f".{key}", 1)
        path.append(int(index) if index.isdigit() else key)
        part = part[path[-1]]
    if stray := re.fullmatch("Object contains unknown field `(.*)`", message, re.DOTALL):
        path.append(stray[1])
        message = f'unknown key "{stray[1]}"'
    elif missing := re.fullmatch("Object missing required field `(.*)`", message):
        message = f'the key "{missing[1]}" is missing'
    where = f" in {place.strip('.`')}" if place else ""
    return error_at(source, path, f"{message[0].lower()}{message[1:]}{where}.")


def _key_at_fault(mapping: dict[str, Any], whole: Any, shape: Any, complaint: str) -> str:
    """msgspec does not name a mapping's key. Halves the mapping, in place, until one is left."""
    while len(items := list(mapping.items())) > 1:
        mapping.clear()
        mapping.update(items[: len(items) // 2])
        try:
            msgspec.convert(whole, shape)
        except msgspec.ValidationError as error:
            if str(error) == complaint:
                continue
        mapping.clear()
        mapping.update(items[len(items) // 2 :])
    return next(iter(mapping))


def _repeated_key(source: Source) -> InputError:
    seen = set()
    for path, offset in _places(source.text):
        if tuple(path) in seen:
            return source.error(offset, f'the key "{path[-1]}" appears twice.')
        seen.add(tuple(path))
    return source.error(0, "a key appears twice.")


def _places(text: str) -> Iterator[tuple[list[str | int], int]]:
    """The path and offset of every key and list item."""
    path: list[str | int] = []
    starts_entry = False
    for token in re.finditer(r'"(?:[^"\\]|\\.)*"|[][{},]|[^][{},:"\s]+', text):
        if token[0] in "]}":
            path.pop()
        elif starts_entry:
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else json.loads(token[0])
            yield path, token.start()
        if token[0] in "[{":
            path.append(-1 if token[0] == "[" else "")
        starts_entry = token[0] in "[{,"
