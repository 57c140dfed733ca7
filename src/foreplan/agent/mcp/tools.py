"""The tools and the observation of an `mcpServers` file."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from foreplan.agent.mcp.file import Look, Rules, read_server_file
from foreplan.agent.mcp.replies import Replies
from foreplan.agent.tools.tool import Tool
from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import listed
from foreplan.domain.secrets import is_secret_name
from foreplan.domain.terms import Atom
from foreplan.system.extras import require_extra
from foreplan.system.files import FilePath, read_source
from foreplan.system.jsonfile import Path, error_at

if TYPE_CHECKING:
    from mcp import types

    from foreplan.agent.mcp.client import Connection

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_VARIABLE = re.compile(r"\?[A-Za-z_]\w*")


class _Remote(NamedTuple):
    connection: "Connection"
    listing: "types.Tool"


class Connected(NamedTuple):
    """What a file gives an agent."""

    tools: list[Tool]
    observe: Callable[[], Any]
    facts: list[str]
    keep: list[str]


def require_mcp() -> None:
    require_extra("mcp", "MCP", "mcp", called="its SDK")


@contextmanager
def connect(path: FilePath) -> Iterator[Connected]:
    """Holds the file's servers for as long as they are needed."""
    source = read_source(path)
    file = read_server_file(source)
    require_mcp()
    from anyio.from_thread import start_blocking_portal

    from foreplan.agent.mcp.client import Connection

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
        remotes = _named([_Remote(c, tool) for c in connections.values() for tool in c.tools])
        tools, used = list[Tool](), set()
        for name, rules in file.tools.items():
            with at(["tools", name]):
                used.add(key := _find(name, remotes))
                tools.append(_RemoteTool(name, remotes[key], rules))
        looks = []
        for place, look in file.looks:
            if look.resource:
                owner = connections[look.server or next(iter(connections))]
                looks.append((look, owner, ""))
                continue
            with at(place):
                used.add(key := _find(".".join(filter(None, [look.server, look.tool])), remotes))
            connection, listing = remotes[key]
            looks.append((look, connection, listing.name))
        for key in remotes:
            # With no rules, a tool whose parameters no fact can supply is of no use.
            with suppress(InputError):
                tools += [] if key in used else [_RemoteTool(key, remotes[key], Rules())]
        yield Connected(tools, partial(_observe, looks), file.facts, file.keep)


def _named(remotes: list[_Remote]) -> dict[str, _Remote]:
    """A name that two servers share goes to neither, so none can take over another's rules."""
    counts = Counter(remote.listing.name for remote in remotes)
    return {
        _in_full(remote) if counts[remote.listing.name] > 1 else remote.listing.name: remote
        for remote in remotes
    }


def _in_full(remote: _Remote) -> str:
    return f"{remote.connection.name}.{remote.listing.name}"


def _find(name: str, remotes: Mapping[str, _Remote]) -> str:
    keys = [key for key, tool in remotes.items() if name in (tool.listing.name, _in_full(tool))]
    if len(keys) > 1:
        choices = listed([_in_full(remotes[key]) for key in keys])
        raise InputError(f'several servers have "{name}". Name one of {choices}.')
    if not keys:
        hint = did_you_mean(name, remotes) or f" There are {listed(list(remotes), 12) or 'none'}."
        raise InputError(f'no server has the tool "{name}".{hint}')
    return keys[0]


class _RemoteTool(Tool):
    """The server's annotations are never read: only the file can say that a tool is safe."""

    def __init__(self, name: str, remote: _Remote, rules: Rules) -> None:
        self._remote, options = remote, msgspec.to_builtins(rules)
        schema, self._fixed = remote.listing.input_schema, options.pop("arguments")
        properties = schema.get("properties", {})
        if strangers := [key for key in self._fixed if key not in properties]:
            hint = did_you_mean(strangers[0], properties)
            raise InputError(f'"{name}" takes no "{strangers[0]}".{hint}')
        self._secrets: set[str] = set()
        self._free = {key: part for key, part in properties.items() if key not in self._fixed}
        optional = self._free.keys() - set(schema.get("required", ()))
        kinds = {key: _annotation(part, schema) for key, part in self._free.items()}
        for key, template in self._fixed.items():
            for variable in _variables(template):
                is_whole = template == variable
                kinds[variable[1:]] = _annotation(properties[key], schema) if is_whole else str
            self._secrets.update(_secret_variables(key, template))
        # A server's name for a parameter need not be one that Python allows.
        self._keys = {_identifier(key): key for key in kinds}

        async def call(**given: Any) -> Any:
            reply = await remote.connection.call(remote.listing.name, self._sent(given))
            return reply.value

        signature = [
            Parameter(
                word,
                Parameter.KEYWORD_ONLY,
                default=None if key in optional else Parameter.empty,
                annotation=kinds[key],
            )
            for word, key in self._keys.items()
        ]
        call.__signature__ = Signature(signature, return_annotation=str)  # type: ignore[attr-defined]
        description = remote.listing.description or ""
        super().__init__(call, options | {"name": name, "description": description})

        for parameters in self.parameters, self.optional:
            for word in parameters.keys() & self._secrets:
                parameters[word] = parameters[word]._replace(is_secret=True)

    @cached_property
    def takes_any_text(self) -> bool:
        return False

    def prepare(self, objects: Atom, given: Mapping[str, Any]) -> partial[Any]:
        """The arguments are also checked against the server's schema, bounds and patterns too."""
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry

        call, schema = super().prepare(objects, given), self._remote.listing.input_schema
        kind = validators.validator_for(schema, Draft202012Validator)
        try:
            # With an empty registry, a "$ref" to a URL is an error, and is never fetched.
            errors = list(kind(schema, registry=Registry()).iter_errors(self._sent(call.keywords)))
        except Exception as error:
            raise ValueError(f"the schema of {self.name} cannot be used: {error}") from None
        if errors:
            # The message of the error would show the value, which may be a secret.
            where, limit = errors[0].json_path.removeprefix("$."), errors[0].validator_value
            rule = f'"{errors[0].validator}": {json.dumps(limit):.80}'
            raise ValueError(f'"{where}" of {self.name} does not meet its schema\'s {rule}')
        return call

    def _schema(self) -> object:
        return json.dumps([self._remote.listing.input_schema, self._fixed], sort_keys=True)

    def _sent(self, given: Mapping[str, Any]) -> dict[str, Any]:
        values = {self._keys[word]: value for word, value in given.items()}
        free = {key: value for key, value in values.items() if key in self._free}
        return {**free, **_filled(self._fixed, values)}


def _identifier(key: str) -> str:
    return f"{key}_" if iskeyword(key) else re.sub(r"\W|^(?=\d)", "_", key)


def _annotation(schema: Any, whole: Mapping[str, Any]) -> Any:
    """The Python type of a JSON schema, or `list` if it takes no single value."""
    if not isinstance(schema, dict):
        return str
    if "$ref" in schema:
        target = whole.get("$defs", {}).get(str(schema["$ref"]).rpartition("/")[2], {})
        return _annotation(target, {})
    if (values := schema.get("enum")) and all(type(value) in (str, int) for value in values):
        return Literal[tuple(values)]
    kinds = schema.get("type", [])
    found = [
        _TYPES.get(k, list) for k in ([kinds] if isinstance(kinds, str) else kinds) if k != "null"
    ]
    found += [_annotation(way, whole) for way in schema.get("anyOf", ()) if way != {"type": "null"}]
    return next((kind for kind in found if kind is not list), list if found else str)


def _variables(template: object) -> Iterator[str]:
    if isinstance(template, str) and _VARIABLE.fullmatch(template):
        yield template
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from _variables(part)


def _secret_variables(key: str, template: object) -> Iterator[str]:
    """The parameters that a template puts under a key like `password`."""
    if is_secret_name(key):
        yield from (variable[1:] for variable in _variables(template))
    elif isinstance(template, dict | list):
        for name, part in template.items() if isinstance(template, dict) else enumerate(template):
            yield from _secret_variables(str(name), part)


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [_filled(part, values) for part in template]
    return values[template[1:]] if any(_variables(template)) else template


async def _observe(looks: Sequence[tuple[Look, "Connection", str]]) -> Replies:
    """Each look with its server, and its tool's name there."""
    parts = []
    for look, server, name in looks:
        reply = await (server.call(name, look.arguments) if name else server.read(look.resource))
        parts.append((look, reply, server.hidden))
    return Replies(parts)
