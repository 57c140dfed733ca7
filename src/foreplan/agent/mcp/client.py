"""Connections to MCP servers, through the official SDK."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar

import httpx2
from anyio.from_thread import BlockingPortal
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from foreplan.agent.mcp.file import Server
from foreplan.agent.mcp.replies import Reply
from foreplan.core.errors import ModelError

T = TypeVar("T")

_CONNECT_SECONDS = 60
_MAX_TOOLS = 10_000


class ServerError(ModelError):
    """A server could not be reached, or reported an error."""


class Connection:
    """One task holds it open, so that its failure takes no other server down."""

    def __init__(self, portal: BlockingPortal, name: str, server: Server, folder: str) -> None:
        self.name, self._portal = name, portal
        self._secrets = server.secrets(folder)
        self._opened: Future[tuple[Client, list[types.Tool]]] = Future()
        self._closing = asyncio.Event()
        self._held = portal.start_task_soon(self._hold, server, folder)

    @property
    def tools(self) -> list[types.Tool]:
        """As they were on connecting: a server cannot add one later."""
        try:
            return self._opened.result(_CONNECT_SECONDS)[1]
        except Exception as error:
            why = self._told(error) if self._opened.done() else f"no answer in {_CONNECT_SECONDS} s"
            raise ServerError(f'cannot connect to the server "{self.name}": {why}') from None

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        result = await self._ask(lambda client: client.call_tool(tool, arguments))
        parts = [part.resource if part.type == "resource" else part for part in result.content]
        reply = _reply(result.structured_content, parts)
        if result.is_error:
            raise ServerError(self.hidden(reply.text) or "the server reported an error")
        return reply

    async def read(self, uri: str) -> Reply:
        return _reply(None, (await self._ask(lambda client: client.read_resource(uri))).contents)

    def close(self) -> None:
        if not self._opened.done():
            self._held.cancel()
            return
        self._portal.call(self._closing.set)
        with suppress(TimeoutError):
            self._held.result(_CONNECT_SECONDS)

    async def _ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """The client belongs to the portal's event loop. Cancelling this cancels the request."""
        running = self._portal.start_task_soon(request, self._opened.result()[0])
        try:
            return await asyncio.wrap_future(running)
        except Exception as error:
            raise ServerError(f'the server "{self.name}" failed: {self._told(error)}') from None
        finally:
            running.cancel()

    async def _hold(self, server: Server, folder: str) -> None:
        try:
            async with _client(server, folder) as client:
                page = await client.list_tools()
                tools = list(page.tools)
                while page.next_cursor and page.tools and len(tools) < _MAX_TOOLS:
                    page = await client.list_tools(cursor=page.next_cursor)
                    tools += page.tools
                self._opened.set_result((client, tools))
                await self._closing.wait()
        except Exception as error:
            # Once it is open, each call reports the loss for itself.
            if not self._opened.done():
                self._opened.set_exception(error)

    def _told(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return self.hidden(str(error)) or type(error).__name__

    def hidden(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _reply(structured: Any, parts: Sequence[Any]) -> Reply:
    text = "\n".join(part.text for part in parts if hasattr(part, "text"))
    unread = [getattr(part, "type", "blob") for part in parts if not hasattr(part, "text")]
    return Reply(structured, text, unread)


@asynccontextmanager
async def _client(server: Server, folder: str) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        transport: Any
        if server.command:
            # As if foreplan's own environment were activated.
            command = shutil.which(server.command, path=os.path.dirname(sys.executable))
            program = StdioServerParameters(
                command=command
                if command and not os.path.dirname(server.command)
                else server.command,
                args=server.args,
                env=server.env,
                cwd=os.path.join(folder, server.cwd),
            )
            # A notebook's own standard error is no file that a process could inherit.
            transport = stdio_client(program, sys.__stderr__ or sys.stderr)
        elif server.type == "sse":
            transport = sse_client(server.url, server.headers)
        else:
            timeout = httpx2.Timeout(_CONNECT_SECONDS, read=None)
            http = httpx2.AsyncClient(headers=server.headers, timeout=timeout)
            transport = streamable_http_client(
                server.url,
                http_client=await stack.enter_async_context(http),
                keep_open_on_network_error=True,
            )
        # A cached observation would confirm nothing.
        yield await stack.enter_async_context(Client(transport, cache=None))
