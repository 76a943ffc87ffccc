"""Previewing an MCP server's tools."""

from msgspec import convert

from app.endpoint import Routes
from app.schemas.outbound import ListMcpTools
from models.codec import Json
from models.errors import Refusal
from models.scope import Scope
from models.spec import McpServer
from tasks.tools.mcp import DiscoveryFailed, McpServers
from tasks.tools.projection import Projection

routes = Routes("MCP", "The tools that a remote MCP server would give a turn.")


@routes.operation("POST /mcp/list-tools", "create_invocation", json=ListMcpTools, returns=Projection, errors=(502,))
def list_mcp_tools(_: Scope, document: Json) -> Projection:
    """List a server's tools as a turn would see them

    The headers are used for this request and are not stored.
    """
    given = document["server"]
    server = convert(given, McpServer, strict=False)
    servers = McpServers((server,), {server.name: given.get("headers", {})})
    try:
        return servers.discover(taken=set())
    except DiscoveryFailed as error:
        raise Refusal("mcp_discovery_failed", str(error)) from None
    finally:
        servers.close(for_good=True)
