"""A session with an MCP server, as far as it can be dealt with without the SDK."""

from contextlib import suppress

from msgspec import Struct

from models.domain.spec import McpServer
from tasks.egress.client import Egress
from tasks.egress.errors import EgressFailed, EgressRefused

GOODBYE_SECONDS = 2
SESSION_HEADER = "mcp-session-id"


class Ticket(Struct, frozen=True):
    """What another worker needs to carry on in a server's session."""

    session_id: str
    protocol_version: str


class SessionLost(EgressFailed):
    """The server no longer knows the session, and so has not run the request."""


def say_goodbye(egress: Egress, server: McpServer, headers: dict[str, str], ticket: Ticket) -> None:
    """Lets the server free the session. One that is not told forgets it in time."""
    headers = headers | {SESSION_HEADER: ticket.session_id, "mcp-protocol-version": ticket.protocol_version}
    with suppress(EgressRefused, EgressFailed):
        egress.request("DELETE", server.url, headers=headers, seconds=GOODBYE_SECONDS, max_bytes=1024)
