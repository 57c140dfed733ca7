"""Promise 7 for servers: telling a state from a reply that only looks like one."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from foreplan.agent.mcp.file import Look
from foreplan.agent.observation import ObservationFailed
from foreplan.agent.states import StateReader, Unread
from foreplan.core.errors import InputError
from foreplan.domain.secrets import holds_secret
from foreplan.domain.syntax import is_prose, read_fact, read_pattern
from foreplan.domain.terms import Atom, bound

# Keys, in lower case and without punctuation.
_ERRORS = "error errors errormessage errorcode err exception fault iserror".split()
_SUCCESSES = "ok success".split()
_STATUSES = "status statuscode code".split()
_CUT_SHORT = (
    "hasmore hasnext hasnextpage next nextcursor nextlink nextpage nextpagetoken nexttoken "
    "incompleteresults istruncated truncated partial"
).split()
_ENVELOPE = (
    "body data detail details links message meta page pageinfo pagination paging response result"
).split()
_BAD_STATUS = r"(?i)error|fail(ed|ure)?|[45]\d\d"
_ERROR_TEXT = r"(?i)\w*(error|exception):\s"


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
                shown = "" if holds_secret(reply.text) else f": {hidden(reply.text)[:200]!r}"
                raise ObservationFailed(f"{look.tool or look.resource} {problem}{shown}")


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
        if value.lstrip().startswith(("{", "[")):
            return "gave JSON that is cut off or malformed"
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
    elif not all(isinstance(fact, str | list) for fact in value):
        return "gave a list of something else than facts"
    else:
        try:
            atoms = [read_fact(fact) for fact in value if isinstance(fact, str)]
        except InputError:
            return "gave text that is neither JSON nor facts"
        fields = {atom[0]: _as_field(atom) for atom in atoms}
    if problem := next(_signs_of_trouble(fields, used), ""):
        return problem
    if is_expected or not fields:
        return ""
    if all(part is None for part in fields.values()):
        return 'gave only nulls. If that means "no facts", say so with "expect"'
    if not used.isdisjoint(key.partition("(")[0] for key in fields):
        return ""
    for key, part in fields.items():
        if isinstance(part, dict) and not used.isdisjoint(part):
            return f'gave the state inside "{key}", where its keys are not read as facts'
    if all(_word(key) in _ENVELOPE or not _has_facts(part) for key, part in fields.items()):
        return 'gave a reply that names no fact of the rules or the goal, and there is no "expect"'
    return ""


def _signs_of_trouble(fields: Mapping[str, Any], used: frozenset[str]) -> Iterator[str]:
    """At the top, and inside the objects that wrap a result or describe its page."""
    for key, part in fields.items():
        word = _word(key)
        is_bad_status = word in _STATUSES and re.fullmatch(_BAD_STATUS, str(part))
        if is_bad_status and (key not in used or "message" in fields):
            yield "reported an error"
        if isinstance(part, str) and re.match(_ERROR_TEXT, part):
            yield "reported an error"
        if key in used:
            continue
        if (word in _ERRORS and part) or (word in _SUCCESSES and part is False):
            yield "reported an error"
        if (word in _CUT_SHORT and part) or (word == "totalpages" and part not in (0, 1)):
            yield "gave only a part of the state"
        if word in _ENVELOPE and isinstance(part, dict):
            yield from _signs_of_trouble(part, used)


def _word(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()


def _as_field(atom: Atom) -> object:
    """`Forbidden(403)` has the form of a fact, and is as bare as `Forbidden`."""
    is_bare = not atom[1:] or (atom[0][0].isupper() and re.fullmatch(_BAD_STATUS, atom[1]))
    return True if is_bare else list(atom[1:])


def _has_facts(part: object) -> bool:
    """Whether a field is a table or a list, which the body of an error seldom has."""
    return isinstance(part, dict | list)
