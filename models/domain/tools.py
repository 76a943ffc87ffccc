"""The tools that a turn offers its model, whoever runs them."""

from functools import partial

from msgspec import Struct

from models.codec import Json
from models.domain.blocks import ToolMode
from models.domain.spec import DEFAULT_ATTEMPTS, AgentTool, BuiltinTool, CallbackTool, HostTool, Spec

SUBMIT = "nvoken_submit_output"
SUBMIT_DESCRIPTION = (
    "Submit the result of this request. You must call this tool once, with the complete result, before you "
    "give your final reply. If it reports an error, correct the result and call it again."
)
LAST_SUBMIT_DESCRIPTION = (
    "Submit the complete result of this request. You must call this tool, in place of a final reply, once all other "
    "work is done. If it reports an error, correct the result and call it again."
)
FETCH_DESCRIPTION = "Fetch a public HTTPS URL and read it as text. HTML arrives as Markdown."
FETCH_SCHEMA = {
    "type": "object",
    "properties": {"url": {"type": "string", "description": "An absolute https:// URL."}},
    "required": ["url"],
    "additionalProperties": False,
}
AGENT_SCHEMA = {
    "type": "object",
    "properties": {
        "input": {
            "type": "string",
            "minLength": 1,
            "description": "The whole task. The agent sees nothing else of this conversation.",
        }
    },
    "required": ["input"],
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
    needs_approval: bool = False
    max_attempts: int = DEFAULT_ATTEMPTS
    has_children: bool = False  # of an agent that has agent tools itself

    @property
    def is_checked(self) -> bool:
        """Whether its input is held to its schema. Fetch and MCP servers check their own, but after any approver."""
        return self.needs_approval or self.mode not in ("builtin", "mcp")


Toolbox = dict[str, Tool]


def toolbox(spec: Spec, discovered: list[McpTool]) -> Toolbox:
    tools = [_declared(tool) for tool in spec.tools] + [_discovered(tool, spec) for tool in discovered]
    if spec.structured_output:
        description = LAST_SUBMIT_DESCRIPTION if spec.ends_on_output else SUBMIT_DESCRIPTION
        tools.append(Tool(SUBMIT, description, spec.structured_output.schema, "submit"))
    return {tool.name: tool for tool in tools}


def _declared(tool: HostTool | BuiltinTool | AgentTool) -> Tool:
    named = partial(Tool, tool.name, needs_approval=bool(tool.approval))
    if isinstance(tool, BuiltinTool):
        return named(FETCH_DESCRIPTION, FETCH_SCHEMA, "builtin", repeatable=True)
    if isinstance(tool, AgentTool):
        return named(tool.description, AGENT_SCHEMA, "agent", has_children=bool(tool.agent.spec.children))
    if isinstance(tool, CallbackTool):
        return named(tool.description, tool.input_schema, "callback", callback_url=tool.callback.url)
    return named(tool.description, tool.input_schema, "host", max_attempts=tool.max_attempts)


def _discovered(tool: McpTool, spec: Spec) -> Tool:
    [guarded] = (server.approval for server in spec.mcp_servers if server.name == tool.server_name)
    return Tool(
        tool.projected_name,
        tool.description,
        tool.input_schema,
        "mcp",
        repeatable=bool(tool.annotations.read_only_hint or tool.annotations.idempotent_hint),
        listed_as=tool,
        needs_approval=guarded == "required" or tool.remote_name in guarded,
    )
