"""Promise 7 for servers: telling a state from a reply that only looks like one."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from foreplan.agent.mcp.file import Look
from foreplan.agent.observation import ObservationFailed
from foreplan.agent.states import StateReader, Unread
from foreplan.domain.syntax import is_prose, read_fact, read_pattern
from foreplan.domain.terms import bound

_ERRORS = ("error", "errors", "errormessage", "errorcode", "err", "exception", "fault", "iserror")
_SUCCESSES = ("ok", "success")
_CUT_SHORT = ("hasmore", "nextcursor", "nextpagetoken", "truncated", "istruncated", "partial")


class Reply(NamedTuple):
    """What a tool or a resource gave."""

    structured: Any
    text: str
    unread: Sequence[str] = ()
    """The kinds of its parts that are no text, such as images and links."""

    @property
    def value(self) -> Any:
        """Its structured content, or its text as JSON, or else its text."""
        text = self.text
        if self.structured is not None:
            # The SDK wraps a result that is no object.
            is_wrapped = isinstance(self.structured, dict) and list(self.structured) == ["result"]
            value = self.structured["result"] if is_wrapped else self.structured
            if not isinstance(value, str):
                return value
            text = value
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return text
        return value if isinstance(value, dict | list) else text


@dataclass(frozen=True)
class Replies(Unread):
    """One for each entry of `observe`, with what hides its server's keys in a text."""

    parts: Sequence[tuple[Look, Reply, Callable[[str], str]]]

    def read_into(self, reader: StateReader) -> None:
        for look, reply, hidden in self.parts:
            if problem := _read(look, reply, reader):
                shown = hidden(reply.text)[:200]
                raise ObservationFailed(f"{look.tool or look.resource} {problem}: {shown!r}")


def _read(look: Look, reply: Reply, reader: StateReader) -> str:
    """What is wrong with the reply, if anything."""
    if reply.unread:
        return f"gave content that cannot be read as facts ({reply.unread[0]})"
    if look.expect is not None and not re.search(look.expect, reply.text, re.MULTILINE):
        return 'gave a reply that "expect" does not match'
    is_expected = look.expect is not None
    if look.patterns:
        facts = list(_matches(look, reply.text))
        if not (facts or is_expected):
            return 'gave a reply that no pattern matches, and there is no "expect"'
        names = {read_pattern(fact)[0] for fact in look.patterns}
        reader.names |= names
        reader.partial |= set() if is_expected else names
        reader.read(facts)
        return ""
    value = reply.value
    if isinstance(value, str):
        value = list(filter(str.strip, value.splitlines()))
        if any(map(is_prose, value)):
            return 'gave prose, which needs "patterns"'
    if not isinstance(value, dict | list) or not (value or is_expected):
        return 'gave an empty reply. If that means "no facts", say so with "expect"'
    if problem := _failure(value, reader.vocabulary.used, is_expected):
        return problem
    reader.read(value)
    return ""


def _matches(look: Look, text: str) -> Iterator[tuple[str, ...]]:
    for fact, pattern in look.patterns.items():
        for found in re.finditer(pattern, text, re.MULTILINE):
            yield bound(read_pattern(fact), {f"?{k}": v for k, v in found.groupdict("").items()})


def _failure(value: dict[str, Any] | list[Any], used: frozenset[str], is_expected: bool) -> str:
    """Why the value is more likely an error than a state. A name that a rule uses is a fact."""
    fields: Mapping[str, Any]
    if isinstance(value, dict):
        fields = value
    else:
        atoms = [read_fact(fact) for fact in value if isinstance(fact, str)]
        fields = {atom[0]: list(atom[1:]) or True for atom in atoms}
    for key, part in fields.items():
        word = re.sub(r"[\W_]", "", key).lower()
        if word == "status" and str(part).lower() in ("error", "fail") and "message" in fields:
            return "reported an error"
        if key not in used and (
            (word in _ERRORS and part) or (word in _SUCCESSES and part is False)
        ):
            return "reported an error"
        if key not in used and word in _CUT_SHORT and part:
            return "gave only a part of the state"
    is_flat = bool(fields) and not any(map(_has_facts, fields.values()))
    if is_flat and not is_expected and used.isdisjoint(key.partition("(")[0] for key in fields):
        return 'gave a reply that names no fact of the rules or the goal, and there is no "expect"'
    return ""


def _has_facts(part: object) -> bool:
    """Whether a field is a table or a list, which the body of an error seldom has."""
    if isinstance(part, dict):
        return not part or any(isinstance(inner, dict | list) for inner in part.values())
    return isinstance(part, list)
