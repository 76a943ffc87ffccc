"""The tools that a turn offers its model, whoever runs them."""

from msgspec import Struct

from models.codec import Json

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


class Tool(Struct, frozen=True):
    name: str
    description: str
    input_schema: Json
    mode: str  # host, callback, builtin, mcp or submit
    repeatable: bool = False  # safe to run again after a crash
    source: Json = {}  # the declaration or discovery that it came from


Toolbox = dict[str, Tool]


def toolbox(spec: Json, discovered: list[Json]) -> Toolbox:
    tools = [_declared(tool) for tool in spec.get("tools", ())] + [_discovered(tool) for tool in discovered]
    if output := spec.get("structured_output"):
        tools.append(Tool(SUBMIT, SUBMIT_DESCRIPTION, output["schema"], "submit"))
    return {tool.name: tool for tool in tools}


def _declared(tool: Json) -> Tool:
    if tool["mode"] == "builtin":
        return Tool(tool["name"], FETCH_DESCRIPTION, FETCH_SCHEMA, "builtin", repeatable=True)
    return Tool(tool["name"], tool["description"], tool["input_schema"], tool["mode"], source=tool)


def _discovered(tool: Json) -> Tool:
    hints = tool["annotations"]
    repeatable = bool(hints["read_only_hint"] or hints["idempotent_hint"])
    return Tool(tool["projected_name"], tool["description"], tool["input_schema"], "mcp", repeatable, tool)
