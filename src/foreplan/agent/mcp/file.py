"""The reader of `mcpServers` files, with rules and the observation beside the servers."""

import os
import re
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from msgspec import UNSET, UnsetType

from foreplan.core.errors import InputError
from foreplan.domain.syntax import read_literal
from foreplan.domain.terms import variables_of
from foreplan.system.files import Source
from foreplan.system.jsonfile import Path, error_at, read_json

_SHORTEST_SECRET = 8


class Server(msgspec.Struct):
    """Other programs keep keys of their own here, so unknown ones are passed over."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False

    def secrets(self, folder: str) -> list[str]:
        """What may be a key, or a key within a URL, longest first."""
        given = [a for a in self.args if not os.path.exists(os.path.join(folder, self.cwd, a))]
        url = re.sub(r"(^\w+://(?:[^/]*@)?)[^/?]*", r"\1", self.url)  # A host helps the reader.
        values = [*self.env.values(), *self.headers.values(), *given, url]
        words = {word for value in values for word in (value, *re.split(r"[\s/:@?&=,;]", value))}
        words.update(list(map(unquote, words)))
        long = [word for word in words if len(word) >= _SHORTEST_SECRET and word[:2] != "--"]
        return sorted(long, key=lambda word: (-len(word), word))


class Rules(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key could lower the bar for approval, so none is passed over."""

    requires: list[str] | UnsetType = UNSET
    adds: list[str] | UnsetType = UNSET
    removes: list[str] | UnsetType = UNSET
    cost: Annotated[float, msgspec.Meta(ge=0)] | UnsetType = UNSET
    idempotent: bool | UnsetType = UNSET
    irreversible: bool | UnsetType = UNSET
    timeout: Annotated[float, msgspec.Meta(gt=0)] | UnsetType = UNSET
    within: Annotated[float, msgspec.Meta(ge=0)] | UnsetType = UNSET
    arguments: dict[str, Any] = {}
    """Fixed values. A text such as "?file" in them is a parameter."""


class Look(msgspec.Struct, forbid_unknown_fields=True):
    """One part of the observation."""

    tool: str = ""
    arguments: dict[str, Any] = {}
    resource: str = ""
    server: str = ""
    patterns: dict[str, str] = {}
    """For a reply in plain text: each fact, with the expression whose matches give it."""
    expect: str | None = None
    """An expression that every whole and good reply matches. Only then is no match a "no"."""


class ServerFile(msgspec.Struct):
    servers: dict[str, Server] = msgspec.field(name="mcpServers")
    observe: list[Look] | Look = []
    tools: dict[str, Rules] = {}
    facts: list[str] = []
    keep: list[str] = []

    @property
    def looks(self) -> list[tuple[Path, Look]]:
        """Each with its place in the file."""
        if isinstance(self.observe, Look):
            return [(["observe"], self.observe)]
        return [(["observe", at], look) for at, look in enumerate(self.observe)]


def read_server_file(source: Source) -> ServerFile:
    file = read_json(source, ServerFile)
    file.servers = {name: server for name, server in file.servers.items() if not server.disabled}
    for path, message in _complaints(file):
        raise error_at(source, path, message)
    for name, server in file.servers.items():
        try:
            file.servers[name] = msgspec.convert(_expanded(msgspec.to_builtins(server)), Server)
            url = file.servers[name].url
            if url and not re.match(r"(?i)https?://(\[[\w:.]+\]|[^][/\s]+)(:\d+)?(/|\?|$)", url):
                message = 'expected a "url" that begins with http:// or https://.'
                raise error_at(source, ["mcpServers", name, "url"], message)
        except KeyError as unset:
            message = f"the environment variable {unset.args[0]} is not set."
            raise error_at(source, ["mcpServers", name], message) from None
    return file


def _complaints(file: ServerFile) -> Iterator[tuple[Path, str]]:
    if not file.servers:
        yield ["mcpServers"], "there is no server."
    for name, server in file.servers.items():
        if bool(server.command) == bool(server.url):
            yield ["mcpServers", name], f'"{name}" needs either a "command" or a "url".'
    if not file.looks:
        yield [], 'say how to observe the world, as in "observe": {"tool": "get_state"}.'
    for key, facts in ("facts", file.facts), ("keep", file.keep):
        for at, fact in enumerate(facts):
            try:
                read_literal(fact)
            except InputError as error:
                yield [key, at], str(error)
    for path, look in file.looks:
        if bool(look.tool) == bool(look.resource):
            yield path, 'an observation needs either a "tool" or a "resource".'
        if look.resource and len(file.servers) > 1 and not look.server:
            yield path, 'say which "server" has the resource.'
        if look.server and look.server not in file.servers:
            yield [*path, "server"], f'there is no server "{look.server}".'
        try:
            re.compile(look.expect or "")
        except re.error as error:
            yield [*path, "expect"], f"cannot read it: {error}"
        for fact, pattern in look.patterns.items():
            try:
                groups = re.compile(pattern).groupindex
                names = [variable[1:] for variable in variables_of([read_literal(fact).atom])]
                lacking = [name for name in names if name not in groups]
            except (re.error, InputError) as error:
                yield [*path, "patterns", fact], f"cannot read it: {error}"
            else:
                for name in lacking:
                    yield [*path, "patterns", fact], f"its expression has no (?P<{name}>...)."


def _expanded(value: Any) -> Any:
    """With `${NAME}` and `${NAME:-default}` taken from the environment, so keys stay out of it."""
    if isinstance(value, dict):
        return {key: _expanded(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    if not isinstance(value, str):
        return value
    return re.sub(
        r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}",
        lambda m: os.environ[m[1]] if m[2] is None else os.environ.get(m[1]) or m[2],
        value,
    )
