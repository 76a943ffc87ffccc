"""Previewing an MCP server's tools."""

from app.http.endpoint import Routes
from app.parts import Parts
from app.schemas.outbound import ListMcpTools, ServerToList
from models.domain.scope import Scope
from models.errors import Refusal
from tasks.tools.mcp.projection import Projection
from tasks.tools.mcp.servers import DiscoveryFailed, McpServers

routes = Routes("MCP", "The tools that a remote MCP server would give a turn.")


@routes.post("/mcp/list-tools")
@routes.requires("create_invocation")
@routes.arguments(ListMcpTools)
@routes.response(200, Projection)
@routes.refuses("mcp_discovery_failed")
def list_mcp_tools(parts: Parts, _: Scope, asked: ServerToList) -> Projection:
    """List a server's tools as a turn would see them

    The headers are used for this request and are not stored.
    """
    servers = McpServers(parts.mcp, (asked.server,), {asked.server.name: asked.headers})
    try:
        return servers.discover(taken=set())
    except DiscoveryFailed as error:
        raise Refusal("mcp_discovery_failed", str(error)) from None
    finally:
        servers.close(for_good=True)
