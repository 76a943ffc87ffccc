"""An MCP server built with the official SDK."""

import base64
import io
from collections import defaultdict
from contextlib import contextmanager

import anyio
from mcp import types
from mcp.server import Server
from PIL import Image
from starlette.responses import Response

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
    types.Tool(name="shoot", input_schema=OBJECT),
    types.Tool(name="visit", input_schema=OBJECT),
    types.Tool(name="files.read", input_schema=OBJECT),
    types.Tool(name="x" * 70, input_schema=OBJECT),
    types.Tool(name="large", input_schema=OBJECT | {"description": "x" * 40_000}),
    types.Tool(name="deep", input_schema=_deep(20)),
]


CALLS = defaultdict(list)  # by their `tag` argument, each as its Authorization header
PAGES, REQUEST_IDS = defaultdict(list), defaultdict(list)  # by session
ENDED_SESSIONS = []

Image.effect_noise((700, 700), 100).save(_saved := io.BytesIO(), "PNG")
SCREENSHOT = base64.b64encode(_saved.getvalue()).decode()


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
    await anyio.sleep(arguments.get("seconds", 0))
    if parameters.name == "add":
        total = arguments["a"] + arguments["b"]
        return types.CallToolResult(content=[types.TextContent(text=str(total))], structured_content={"sum": total})
    if parameters.name == "flood":  # mirrored, as the SDK does for a tool that returns a string
        text = "word " * (arguments["bytes"] // 5)
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content={"result": text})
    if parameters.name == "shoot":
        return types.CallToolResult(content=[types.ImageContent(data=SCREENSHOT, mime_type="image/jpeg")])
    text = arguments.get("answer", parameters.name)
    if parameters.name == "visit":  # which answers with all the pages that its session has seen
        pages = PAGES[context.request.headers["mcp-session-id"]]
        pages.append(arguments["page"])
        REQUEST_IDS[context.request.headers["mcp-session-id"]].append(context.request_id)
        text = " ".join(pages)
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=parameters.name == "fail")


def _with_sessions(application):
    """As a server of the protocol's older versions, which have sessions."""

    async def serve(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if headers.get(b"mcp-method") == b"server/discover":
            return await Response(status_code=400)(scope, receive, send)
        if scope.get("method") == "DELETE":
            ENDED_SESSIONS.append(headers[b"mcp-session-id"].decode())
        await application(scope, receive, send)

    return serve


@contextmanager
def mcp_server(certificate, *, json_response, has_sessions=False):
    server = Server("tests", on_list_tools=_list_tools, on_call_tool=_call_tool)
    application = server.streamable_http_app(json_response=json_response)
    with asgi_server(_with_sessions(application) if has_sessions else application, certificate) as url:
        yield f"{url}/mcp"
