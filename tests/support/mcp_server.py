"""An MCP server built with the official SDK."""

from collections import defaultdict
from contextlib import contextmanager

import anyio
from mcp import types
from mcp.server import Server

from tests.support.peers import asgi_server

OBJECT = {"type": "object"}
PAGE = 3


def _deep(levels):
    return {"type": "object", "properties": {"x": _deep(levels - 1)}} if levels else OBJECT


TOOLS = [
    types.Tool(name="add", description="Add.", input_schema=OBJECT | {"anyOf": [{"required": ["a"]}]}),
    types.Tool(name="meet", input_schema=OBJECT),
    types.Tool(name="look", input_schema=OBJECT, annotations=types.ToolAnnotations(read_only_hint=True)),
    types.Tool(name="fail", input_schema=OBJECT),
    types.Tool(name="flood", input_schema=OBJECT),
    types.Tool(name="files.read", input_schema=OBJECT),
    types.Tool(name="x" * 70, input_schema=OBJECT),
    types.Tool(name="large", input_schema=OBJECT | {"description": "x" * 40_000}),
    types.Tool(name="deep", input_schema=_deep(20)),
]


CALLS = defaultdict(list)  # by their `tag` argument, each as its Authorization header


async def _list_tools(_, parameters):
    start = int(parameters.cursor) if parameters and parameters.cursor else 0
    following = str(start + PAGE) if start + PAGE < len(TOOLS) else None
    return types.ListToolsResult(tools=TOOLS[start : start + PAGE], next_cursor=following)


async def _call_tool(context, parameters):
    """`meet` and `look` answer only once `company` calls have arrived under their tag."""
    arguments = parameters.arguments
    seen = CALLS[arguments.get("tag")]
    seen.append(context.request.headers.get("authorization"))
    while len(seen) < arguments.get("company", 0):
        await anyio.sleep(0.01)
    if parameters.name == "add":
        total = arguments["a"] + arguments["b"]
        return types.CallToolResult(content=[types.TextContent(text=str(total))], structured_content={"sum": total})
    text = "x" * (9 << 20) if parameters.name == "flood" else parameters.name
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=parameters.name == "fail")


@contextmanager
def mcp_server(certificate, *, json_response):
    server = Server("tests", on_list_tools=_list_tools, on_call_tool=_call_tool)
    with asgi_server(server.streamable_http_app(json_response=json_response), certificate) as url:
        yield f"{url}/mcp"
