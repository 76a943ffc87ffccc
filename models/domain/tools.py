"""The tools that a turn offers its model, whoever runs them."""

from msgspec import Struct

from models.codec import Json
from models.domain.blocks import ToolMode
from models.domain.spec import BuiltinTool, CallbackTool, HostTool, Spec

SUBMIT = "nvoken_submit_output"
SUBMIT_DESCRIPTION = (
    "Submit the result of this request. You must call this tool once, with the complete result, before you "
    "give your final reply. If it reports an error, correct the result and call it again."
)
FETCH_DESCRIPTION = "Fetch a public HTTPS URL and read it as text. HTML arrives as Markdown."
FETCH_SCHEMA = {
    "type": "object",
    "properties": {"url": {"type": "string", "description": "An absolute https:// URL."}},
    "required": ["url"],
    "additionalProperties": False,
}


class McpHints(Struct, frozen=True):
    read_only_hint: bool | None
    idempotent_hint: bool | None
    destructive_hint: bool | None


class McpTool(Struct, frozen=True):
    """A tool that an MCP server listed, under the name that the model knows it by."""

    server_name: str
    remote_name: str
    projected_name: str
    input_schema: Json
    description: str
    annotations: McpHints


class Tool(Struct, frozen=True):
    name: str
    description: str
    input_schema: Json
    mode: ToolMode
    repeatable: bool = False  # safe to run again after a crash
    callback_url: str | None = None
    listed_as: McpTool | None = None


Toolbox = dict[str, Tool]


def toolbox(spec: Spec, discovered: list[McpTool]) -> Toolbox:
    tools = [_declared(tool) for tool in spec.tools] + [_discovered(tool) for tool in discovered]
    if spec.structured_output:
        tools.append(Tool(SUBMIT, SUBMIT_DESCRIPTION, spec.structured_output.schema, "submit"))
    return {tool.name: tool for tool in tools}


def _declared(tool: HostTool | BuiltinTool) -> Tool:
    if isinstance(tool, BuiltinTool):
        return Tool(tool.name, FETCH_DESCRIPTION, FETCH_SCHEMA, "builtin", repeatable=True)
    if isinstance(tool, CallbackTool):
        return Tool(tool.name, tool.description, tool.input_schema, "callback", callback_url=tool.callback.url)
    return Tool(tool.name, tool.description, tool.input_schema, "host")


def _discovered(tool: McpTool) -> Tool:
    repeatable = bool(tool.annotations.read_only_hint or tool.annotations.idempotent_hint)
    return Tool(tool.projected_name, tool.description, tool.input_schema, "mcp", repeatable, listed_as=tool)
