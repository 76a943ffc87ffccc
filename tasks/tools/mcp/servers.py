"""A turn's MCP servers. One session with each serves all of its calls, across waits where the server allows."""

from contextlib import suppress
from typing import TYPE_CHECKING

import gevent
from cryptography.fernet import InvalidToken
from gevent.lock import Semaphore
from msgspec import json

from models import imports
from models.access import crypto
from models.codec import Json, dumps
from models.domain.spec import McpServer
from models.domain.tools import McpTool
from tasks.egress.errors import EgressFailed, EgressRefused
from tasks.tools.mcp import results
from tasks.tools.mcp.loop import Mcp
from tasks.tools.mcp.projection import MAX_TOOLS, Projection, project
from tasks.tools.mcp.results import Kept
from tasks.tools.mcp.tickets import SessionLost, Ticket, say_goodbye

if TYPE_CHECKING:
    from tasks.tools.mcp.session import McpSession

RESTARTED = "[The server had ended its session. This call ran in a new one, without the state of earlier calls.]"


class DiscoveryFailed(Exception):
    """Safe to show to the caller."""


class McpServers:
    def __init__(
        self,
        mcp: Mcp,
        servers: tuple[McpServer, ...],
        headers: dict[str, dict[str, str]],
        sealed_tickets: str | None = None,
    ) -> None:
        self._mcp = mcp
        self._servers, self._headers = {server.name: server for server in servers}, headers
        self._sessions: dict[str, McpSession] = {}
        self._abandoned: list[McpSession] = []  # lost, but other calls may still be learning so
        self._connecting = Semaphore()
        self._tickets: dict[str, Ticket] = {}
        with suppress(InvalidToken):  # under a secret key that has since been retired
            if sealed_tickets:
                self._tickets = json.decode(crypto.decrypt(sealed_tickets), type=dict[str, Ticket])

    def sealed_tickets(self) -> str | None:
        """For the turn's next segment."""
        return crypto.encrypt(dumps(tickets)) if (tickets := self._all_tickets()) else None

    def discover(self, taken: set[str]) -> Projection:
        """The servers' tools as the model will see them. `taken` names the turn's other tools."""
        listings = {name: gevent.spawn(self._listing, name) for name in self._servers}
        whole = Projection()
        try:
            for name, server in self._servers.items():
                if isinstance(remote := listings[name].get(), Exception):
                    raise DiscoveryFailed(f"The MCP server {name} could not be listed. {remote}")
                found = project(server, remote, taken | {tool.projected_name for tool in whole.tools})
                if missing := set(server.allowed_tools) - {tool.remote_name for tool in found.tools}:
                    raise DiscoveryFailed(f"The MCP server {name} has no usable tool named {min(missing)!r}.")
                guarded = () if server.approval == "required" else server.approval
                if unknown := set(guarded) - {tool["name"] for tool in remote}:  # a slip would leave a tool unguarded
                    raise DiscoveryFailed(f"The MCP server {name} has no tool named {min(unknown)!r} to approve.")
                whole.tools += found.tools
                whole.exclusions += found.exclusions
        finally:
            gevent.killall(listings.values())
        if len(whole.tools) > MAX_TOOLS:
            raise DiscoveryFailed(
                f"MCP offers {len(whole.tools)} tools, and a turn takes {MAX_TOOLS}. Set allowed_tools."
            )
        return whole

    def call(self, tool: McpTool, arguments: Json) -> tuple[Kept, bool]:
        """A tool's result, and whether it is an error."""
        session, preface = self._session(tool.server_name), None
        try:
            result = session.call_tool(tool.remote_name, arguments)
        except SessionLost:
            if self._sessions.get(tool.server_name) is session:  # or a call beside this one has seen to it
                self._sessions.pop(tool.server_name)
                self._tickets.pop(tool.server_name, None)
                self._abandoned.append(session)
            result, preface = self._session(tool.server_name).call_tool(tool.remote_name, arguments), RESTARTED
        return results.keep(result, preface), result.get("isError") is True

    def close(self, *, for_good: bool) -> None:
        for session in (*self._sessions.values(), *self._abandoned):
            session.hang_up()
        if for_good:
            goodbyes = [
                gevent.spawn(say_goodbye, self._mcp.egress, self._servers[name], self._headers.get(name, {}), ticket)
                for name, ticket in self._all_tickets().items()
            ]
            gevent.joinall(goodbyes)

    def _all_tickets(self) -> dict[str, Ticket]:
        return self._tickets | {name: ticket for name, session in self._sessions.items() if (ticket := session.ticket)}

    def _session(self, name: str) -> "McpSession":
        with self._connecting:
            if name not in self._sessions or self._sessions[name].is_broken:
                ticket = self._all_tickets().get(name)
                connect = imports.when_needed("tasks.tools.mcp.session").McpSession
                self._sessions[name] = connect(self._mcp, self._servers[name], self._headers.get(name, {}), ticket)
        return self._sessions[name]

    def _listing(self, name: str) -> list[Json] | Exception:
        """A failure is returned, since gevent prints one that a greenlet raises."""
        try:
            return self._session(name).list_tools()
        except (EgressFailed, EgressRefused) as error:
            return error
