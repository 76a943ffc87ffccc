"""Previewing an MCP server's tools."""

from msgspec import Struct

from app.endpoint import Routes
from app.schemas.outbound import ListMcpTools
from models.codec import Json
from models.errors import Refusal
from models.scope import Scope
from tasks.tools import mcp

routes = Routes("MCP", "The tools that a remote MCP server would give a turn.")


class McpTools(Struct):
    tools: list[Json]
    exclusions: list[Json]


@routes.operation("POST /mcp/list-tools", "create_invocation", json=ListMcpTools, returns=McpTools, errors=(502,))
def list_mcp_tools(_: Scope, document: Json) -> McpTools:
    """List a server's tools as a turn would see them

    The headers are used for this request and are not stored.
    """
    server = document["server"]
    try:
        return McpTools(*mcp.discover([server], {server["name"]: server.get("headers", {})}, taken=set()))
    except mcp.DiscoveryFailed as error:
        raise Refusal("mcp_discovery_failed", str(error)) from None
