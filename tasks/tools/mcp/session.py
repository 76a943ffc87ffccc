"""One session with a remote MCP server, through the official SDK and the egress guard."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import anyio
import gevent
import httpx2
from gevent.event import AsyncResult
from mcp import Client, ClientSession, MCPError
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types import Implementation, InitializeResult, ServerCapabilities, Tool

from models.codec import Json, encode, most_values
from models.domain.pacing import breathe
from models.domain.spec import McpServer
from models.ids import new_id
from tasks.egress.errors import EgressFailed, in_words
from tasks.egress.transports import Fault
from tasks.tools.mcp.density import Counted
from tasks.tools.mcp.loop import Mcp
from tasks.tools.mcp.tickets import SESSION_HEADER, SessionLost, Ticket

T = TypeVar("T")

MAX_REPLY_BYTES, MAX_LISTED_TOOLS = 16 << 20, 10_000
MAX_LISTING_BYTES, BYTES_A_VALUE = 32 << 20, 64  # in memory, of all its pages


class _WithUniqueIds(JSONRPCDispatcher[Any]):
    """Numbering from one again could fetch the answer to a request that an earlier worker left running."""

    async def send_raw_request(self, method: str, params: Any, opts: Any = None, **more: Any) -> Json:
        options: Any = {**(opts or {}), "request_id": new_id("req")}
        return await super().send_raw_request(method, params, options, **more)


class McpSession:
    """Connects at once, in the background. Its methods wait for that, and several may run at a time."""

    def __init__(self, mcp: Mcp, server: McpServer, headers: dict[str, str], ticket: Ticket | None = None) -> None:
        self._mcp, self._server, self._headers, self._resumed = mcp, server, headers, ticket
        self._session_id = ticket.session_id if ticket else None
        self._protocol_version = ticket.protocol_version if ticket else None
        self._client = AsyncResult()
        self._listed: list[Json] = []
        self._listed_bytes = 0
        self._connection = self._mcp.begin(self._stay_connected)

    @property
    def ticket(self) -> Ticket | None:
        """None for a server that keeps no sessions."""
        return Ticket(self._session_id, self._protocol_version) if self._session_id and self._protocol_version else None

    @property
    def is_broken(self) -> bool:
        return self._connection.done()

    def list_tools(self) -> list[Json]:
        async def work(client: Client) -> list[Json]:
            cursor = None
            while (cursor := (await client.list_tools(cursor=cursor)).next_cursor) and len(
                self._listed
            ) < MAX_LISTED_TOOLS:
                pass
            return self._listed

        return self._run(work, self._server.timeouts.discovery_seconds)

    def call_tool(self, name: str, arguments: Json) -> Json:
        """The result as the server sent it. An error of the protocol's is made into one of the tool's."""

        async def work(client: Client) -> Json:
            try:
                return dict((await client.call_tool(name, arguments)).structured_content)
            except ConnectionClosedError:
                raise
            except MCPError as error:
                return {"content": [{"type": "text", "text": error.message}], "isError": True}

        return self._run(work, self._server.timeouts.call_seconds)

    def hang_up(self) -> None:
        """The server keeps the session."""
        self._connection.cancel()

    def _run(self, work: Callable[[Client], Awaitable[T]], seconds: int) -> T:
        with gevent.Timeout(seconds, EgressFailed(in_words(TimeoutError()))):
            client = self._client.get()
            future = self._mcp.begin(lambda: work(client))
            try:
                if error := future.exception():
                    raise _explained(error)
            finally:
                future.cancel()
        return future.result()

    async def _stay_connected(self) -> None:
        hooks: Json = {"request": [self._name_session], "response": [self._check_response]}
        try:
            async with self._mcp.egress.async_client(self._headers, MAX_REPLY_BYTES, hooks) as http:
                streams = streamable_http_client(
                    self._server.url,
                    http_client=http,
                    terminate_on_close=False,
                    max_sse_event_size=MAX_REPLY_BYTES,
                    keep_open_on_network_error=True,
                )
                connected = self._resume(streams, self._resumed) if self._resumed else self._begin(streams)
                async with connected as client:
                    self._protocol_version = client.protocol_version
                    self._client.set(client)
                    await anyio.sleep_forever()
        except Exception as error:
            self._client.set_exception(_explained(error))

    def _begin(self, streams: Transport) -> Client:
        return Client(streams, cache=None, validate_tool_results=False, middleware=[self._intercept])

    @asynccontextmanager
    async def _resume(self, streams: Transport, ticket: Ticket) -> AsyncIterator[ClientSession]:
        handshake = InitializeResult(
            protocol_version=ticket.protocol_version,
            capabilities=ServerCapabilities(),
            server_info=Implementation(name=self._server.name, version=""),
        )
        async with streams as (reading, writing):
            dispatcher = _WithUniqueIds(reading, writing)
            session = ClientSession(dispatcher=dispatcher, validate_tool_results=False, middleware=[self._intercept])
            async with session:
                session.adopt(handshake)
                yield session

    async def _name_session(self, request: httpx2.Request) -> None:
        if self._resumed:
            request.headers[SESSION_HEADER] = self._resumed.session_id

    async def _check_response(self, response: httpx2.Response) -> None:
        status, request = response.status_code, response.request
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = Counted(response.stream)
        if response.is_success:
            self._session_id = response.headers.get(SESSION_HEADER, self._session_id)
        elif request.method != "POST":
            return
        elif SESSION_HEADER in request.headers and (
            status == 404 or (status == 400 and await _blames_session(response))
        ):
            raise Fault(SessionLost("The server has ended the session."))
        elif status in (401, 403, 429) or (status >= 500 and self._client.ready()):
            raise Fault(EgressFailed(f"The server answered {status}."))

    async def _intercept(self, message: Any, send: Any) -> Any:
        """The SDK would refuse a whole page for one tool's bad schema, or a whole result for one odd block."""
        result = await send(message)
        if message.method == "tools/list":
            named = [tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
            self._add_to_listing(named)
            return result | {"tools": [tool for tool in named if _is_valid(tool)]}
        if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
            return result | {"content": [], "structuredContent": result, "isError": False}
        return result

    def _add_to_listing(self, tools: list[Json]) -> None:
        encoded = encode(tools)
        self._listed_bytes += len(encoded) + BYTES_A_VALUE * most_values(encoded)
        if self._listed_bytes > MAX_LISTING_BYTES:
            raise Fault(EgressFailed("The server's list of tools is too large."))
        self._listed += tools


def _is_valid(tool: Json) -> bool:
    breathe()
    try:
        return Tool.model_validate(tool).input_schema.get("type") == "object"
    except ValueError:
        return False


async def _blames_session(response: httpx2.Response) -> bool:
    """The protocol says 404, but many servers answer 400."""
    return b"session" in (await response.aread())[:2000].lower()


def _explained(error: BaseException) -> Exception:
    """The cause that is safe to show, from inside whatever the SDK has wrapped it in."""
    while not isinstance(error, Fault):
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        elif isinstance(error, MCPError) and error.__cause__:
            error = error.__cause__
        else:
            return EgressFailed(in_words(error))
    return error.reason
