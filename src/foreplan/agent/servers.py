"""The tools and the observation of an `mcpServers` file."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from foreplan.agent.facts import read_literal
from foreplan.agent.goals import is_words
from foreplan.agent.serverfile import Look, Rules, read_server_file
from foreplan.agent.states import facts_of
from foreplan.agent.tools import Tool, tool
from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.extras import require_extra
from foreplan.core.files import FilePath, read_source
from foreplan.core.words import listed
from foreplan.strips.facts import State
from foreplan.strips.jsonfile import Path, error_at
from foreplan.strips.rules import bound

if TYPE_CHECKING:
    from mcp import types

    from foreplan.agent.clients import Connection

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_VARIABLE = re.compile(r"\?[A-Za-z_]\w*")


class _Remote(NamedTuple):
    connection: "Connection"
    listing: "types.Tool"


def require_mcp() -> None:
    require_extra("mcp", "MCP", "mcp", called="its SDK")


@contextmanager
def connect(path: FilePath) -> Iterator[tuple[list[Tool], Callable[[], State], list[str]]]:
    """The tools, the observation and the further facts, for as long as the servers are needed."""
    source = read_source(path)
    file = read_server_file(source)
    require_mcp()
    from anyio.from_thread import start_blocking_portal

    from foreplan.agent.clients import Connection

    @contextmanager
    def at(place: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise error_at(source, place, str(error)) from None

    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        folder, connections = os.path.dirname(os.path.abspath(path)), {}
        for name, server in file.servers.items():
            connections[name] = Connection(portal, name, server, folder)
            stack.callback(connections[name].close)
        remotes = _named([_Remote(c, one) for c in connections.values() for one in c.tools])
        tools, used = [], set()
        for name, rules in file.tools.items():
            with at(["tools", name]):
                used.add(key := _find(name, remotes))
                tools.append(_tool(name, remotes[key], rules))
        looks: list[Callable[[], State]] = []
        for place, look in file.looks:
            if look.resource:
                owner = connections[look.server or next(iter(connections))]
                looks.append(partial(_facts, look, owner, ""))
                continue
            with at(place):
                used.add(key := _find(".".join(filter(None, [look.server, look.tool])), remotes))
            connection, listing = remotes[key]
            looks.append(partial(_facts, look, connection, listing.name))
        for key in remotes:
            # With no rules, a tool whose parameters no fact can supply is of no use.
            with suppress(InputError):
                tools += [] if key in used else [_tool(key, remotes[key], Rules())]

        def observe() -> State:
            return frozenset().union(*[look() for look in looks])

        yield tools, observe, file.facts


def _named(remotes: list[_Remote]) -> dict[str, _Remote]:
    """A name that two servers share goes to neither, so none can take over another's rules."""
    counts = Counter(remote.listing.name for remote in remotes)
    return {
        _in_full(one) if counts[one.listing.name] > 1 else one.listing.name: one for one in remotes
    }


def _in_full(remote: _Remote) -> str:
    return f"{remote.connection.name}.{remote.listing.name}"


def _find(name: str, remotes: Mapping[str, _Remote]) -> str:
    keys = [key for key, one in remotes.items() if name in (one.listing.name, _in_full(one))]
    if len(keys) > 1:
        choices = listed([_in_full(remotes[key]) for key in keys])
        raise InputError(f'several servers have "{name}". Name one of {choices}.')
    if not keys:
        hint = did_you_mean(name, remotes) or f" There are {listed(list(remotes), 12) or 'none'}."
        raise InputError(f'no server has the tool "{name}".{hint}')
    return keys[0]


def _tool(name: str, remote: _Remote, rules: Rules) -> Tool:
    """The server's annotations are never read: only the file can say that a tool is safe."""
    schema, marks = remote.listing.input_schema, msgspec.to_builtins(rules)
    fixed, properties = marks.pop("arguments"), schema.get("properties", {})
    if strangers := [key for key in fixed if key not in properties]:
        raise InputError(
            f'"{name}" takes no "{strangers[0]}".{did_you_mean(strangers[0], properties)}'
        )
    free = {key: one for key, one in properties.items() if key not in fixed}
    optional = free.keys() - set(schema.get("required", ()))
    kinds = {key: _annotation(one, schema) for key, one in free.items()}
    for key, template in fixed.items():
        for variable in _variables(template):
            whole = template == variable
            kinds[variable[1:]] = _annotation(properties[key], schema) if whole else str
    # A server's name for a parameter need not be one that Python allows.
    spelt = {re.sub(r"\W|^(?=\d)", "_", key) + "_" * iskeyword(key): key for key in kinds}

    def call(**given: Any) -> Any:
        values = {spelt[key]: value for key, value in given.items()}
        arguments = {key: value for key, value in values.items() if key in free}
        return _value(
            *remote.connection.call(remote.listing.name, arguments | _filled(fixed, values))
        )

    parameters = [
        Parameter(
            word,
            Parameter.KEYWORD_ONLY,
            default=None if key in optional else Parameter.empty,
            annotation=kinds[key],
        )
        for word, key in spelt.items()
    ]
    call.__signature__ = Signature(parameters, return_annotation=str)  # type: ignore[attr-defined]
    return tool(call, name=name, description=remote.listing.description or "", **marks)


def _annotation(schema: Any, whole: Mapping[str, Any]) -> Any:
    """The Python type of a JSON schema, or `list` if it takes no single value."""
    if not isinstance(schema, dict):
        return str
    if "$ref" in schema:
        target = whole.get("$defs", {}).get(str(schema["$ref"]).rpartition("/")[2], {})
        return _annotation(target, {})
    if (values := schema.get("enum")) and all(type(one) in (str, int) for one in values):
        return Literal[tuple(values)]
    kinds = schema.get("type", [])
    found = [
        _TYPES.get(k, list) for k in ([kinds] if isinstance(kinds, str) else kinds) if k != "null"
    ]
    found += [_annotation(one, whole) for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    return next((one for one in found if one is not list), list if found else str)


def _variables(template: object) -> Iterator[str]:
    if isinstance(template, str) and _VARIABLE.fullmatch(template):
        yield template
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from _variables(part)


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [_filled(part, values) for part in template]
    return values[template[1:]] if any(_variables(template)) else template


def _value(structured: Any, text: str) -> Any:
    if structured is not None:
        # The SDK wraps a result that is no object.
        wrapped = isinstance(structured, dict) and list(structured) == ["result"]
        if not isinstance(value := structured["result"] if wrapped else structured, str):
            return value
        text = value
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict | list) else text


def _facts(look: Look, server: "Connection", name: str) -> State:
    reply = server.call(name, look.arguments) if name else (None, server.read(look.resource))
    if not look.patterns:
        if isinstance(value := _value(*reply), str):
            value = list(filter(str.strip, value.splitlines()))
            # Taken for facts, "Error: try later" would show that all else is absent.
            if prose := next(filter(is_words, value), ""):
                raise InputError(f'prose needs "patterns": {server.hidden(prose)!r:.200}')
        return facts_of(value)
    return frozenset(
        bound(read_literal(fact).atom, {f"?{k}": v for k, v in found.groupdict("").items()})
        for fact, pattern in look.patterns.items()
        for found in re.finditer(pattern, reply[1], re.MULTILINE)
    )
