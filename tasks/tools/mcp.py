"""Remote MCP servers, through the official SDK and the egress guard. Each discovery or call has its own session."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import cache
from typing import Any, TypeVar

import anyio
import gevent
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from gevent.lock import Semaphore
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS

from models.codec import Json, deeper_than, encode
from models.tool_calls import MAX_RESULT_BYTES, MAX_RESULT_DEPTH
from tasks import egress
from tasks.egress import EgressFailed
from tasks.tools.projection import MAX_TOOLS, project

T = TypeVar("T")

MAX_SESSION_BYTES = 8 << 20
DEFAULT_SECONDS = {"discovery_seconds": 10, "call_seconds": 30}

_for_ever, _starting = ExitStack(), Semaphore()


class DiscoveryFailed(Exception):
    """Safe to show to the caller."""


@cache
def _portal() -> BlockingPortal:
    """The SDK is async, and under gevent a process can run only one event loop."""
    return _for_ever.enter_context(start_blocking_portal())


def _in_session(
    server: Json, headers: dict[str, str], timeout: str, work: Callable[[Client], Awaitable[T]], *middleware: Any
) -> T:
    transport = egress.AsyncTransport(MAX_SESSION_BYTES)
    outcome: list[T] = []

    async def session() -> None:
        with anyio.fail_after((DEFAULT_SECONDS | server.get("timeouts", {}))[timeout]):
            options: Json = {"headers": egress.HEADERS | headers, "timeout": None, "trust_env": False}
            async with httpx2.AsyncClient(transport=transport, **options) as http:
                streams = streamable_http_client(server["url"], http_client=http, max_sse_event_size=MAX_SESSION_BYTES)
                async with Client(streams, cache=None, validate_tool_results=False, middleware=middleware) as client:
                    outcome.append(await work(client))

    with _starting:
        future = _portal().start_task_soon(session)
    try:
        if (error := future.exception()) and not outcome:  # with an outcome in hand, a failed goodbye is no matter
            raise EgressFailed(transport.fault or egress.describe(error))
    finally:
        future.cancel()
    return outcome[0]


def _list_tools(server: Json, headers: dict[str, str]) -> list[Json]:
    tools: list[Json] = []

    async def take_tools(message: Any, call_next: Any) -> Any:
        """Before the SDK validates the page, which it would refuse whole for one tool's bad schema."""
        page = await call_next(message)
        if message.method != "tools/list":
            return page
        tools.extend(tool for tool in page["tools"] if isinstance(tool["name"], str))
        return page | {"tools": []}

    async def work(client: Client) -> None:
        cursor = None
        while cursor := (await client.list_tools(cursor=cursor)).next_cursor:
            pass

    _in_session(server, headers, "discovery_seconds", work, take_tools)
    return tools


def discover(servers: list[Json], headers: dict[str, dict[str, str]], taken: set[str]) -> tuple[list[Json], list[Json]]:
    """The servers' tools as the model will see them, and the exclusions. `taken` names the turn's other tools."""

    def listed(server: Json) -> list[Json] | EgressFailed:
        try:
            return _list_tools(server, headers.get(server["name"], {}))
        except EgressFailed as error:
            return error

    listings = [gevent.spawn(listed, server) for server in servers]
    tools: list[Json] = []
    exclusions: list[Json] = []
    try:
        for server, listing in zip(servers, listings, strict=True):
            name, remote = server["name"], listing.get()
            if isinstance(remote, EgressFailed):
                raise DiscoveryFailed(f"The MCP server {name} could not be listed. {remote}")
            usable, excluded = project(server, remote, taken | {tool["projected_name"] for tool in tools})
            tools, exclusions = tools + usable, exclusions + excluded
            if missing := set(server.get("allowed_tools", ())) - {tool["remote_name"] for tool in usable}:
                raise DiscoveryFailed(f"The MCP server {name} has no usable tool named {min(missing)!r}.")
    finally:
        gevent.killall(listings)
    if len(tools) > MAX_TOOLS:
        raise DiscoveryFailed(f"MCP offers {len(tools)} tools, and a turn takes {MAX_TOOLS}. Set allowed_tools.")
    return tools, exclusions


def call(server: Json, headers: dict[str, str], name: str, arguments: Json) -> tuple[Any, bool]:
    """A tool's result, and whether it is an error."""

    async def work(client: Client) -> tuple[Json, bool]:
        try:
            result = await client.call_tool(name, arguments)
        except MCPError as error:
            if error.code != INVALID_PARAMS:
                raise
            return {"content": [{"type": "text", "text": error.message}]}, True
        texts = [getattr(part, "text", None) or _text_of(part) for part in result.content]
        content: Json = {"content": [{"type": "text", "text": text} for text in texts]}
        if result.structured_content is not None:
            content["structured_content"] = result.structured_content
        return content, result.is_error

    content, is_error = _in_session(server, headers, "call_seconds", work)
    if deeper_than(content, MAX_RESULT_DEPTH) or len(encode(content)) > MAX_RESULT_BYTES:
        raise EgressFailed("The tool ran, but its result is larger than 256 KiB or deeper than 32 levels.")
    return content, is_error


def _text_of(part: Any) -> str:
    if part.type == "text":
        return ""
    if part.type == "resource_link":
        return str(part.uri)
    return getattr(getattr(part, "resource", None), "text", f"[{part.type} content is not shown.]")
