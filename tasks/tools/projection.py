"""Which of an MCP server's tools a model is offered, and under what names."""

import re
from collections import Counter

from models import schema_subset
from models.codec import Json, deeper_than, encode

MAX_TOOLS, MAX_DESCRIPTION = 64, 4096
MAX_JSON_DEPTH = 2 * schema_subset.MAX_DEPTH  # a position and its `properties` are two levels
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
HINTS = {"read_only_hint": "readOnlyHint", "idempotent_hint": "idempotentHint", "destructive_hint": "destructiveHint"}


def project(server: Json, remote: list[Json], taken: set[str]) -> tuple[list[Json], list[Json]]:
    """Returns the tools, in the order of the allowlist or else by name, and the exclusions."""
    allowed, counts = server.get("allowed_tools"), Counter(tool["name"] for tool in remote)
    tools, exclusions = [], []
    for tool in sorted(remote, key=lambda tool: tool["name"]):
        name, schema = f"{server['name']}__{tool['name']}", tool.get("inputSchema")
        reasons = {
            "not_allowlisted": allowed and tool["name"] not in allowed,
            "invalid_name": not tool["name"] or not NAME.fullmatch(name),
            "name_collision": name in taken or counts[tool["name"]] > 1,
            "invalid_schema": not isinstance(schema, dict) or schema.get("type") != "object",
            "schema_too_large": len(encode(schema)) > schema_subset.MAX_BYTES,
            "schema_too_deep": deeper_than(schema, MAX_JSON_DEPTH),
        }
        origin = {"server_name": server["name"], "remote_name": tool["name"]}
        if reason := next((reason for reason, applies in reasons.items() if applies), None):
            exclusions.append(origin | {"reason": reason})
            continue
        tools.append(origin | {"projected_name": name, "input_schema": schema, **_description(tool)})
    if allowed:
        tools.sort(key=lambda tool: allowed.index(tool["remote_name"]))
    return tools, exclusions


def _description(tool: Json) -> Json:
    """A member of the wrong type counts as absent."""
    text, hints = tool.get("description"), tool.get("annotations")
    given = {name: hint for name, hint in hints.items() if isinstance(hint, bool)} if isinstance(hints, dict) else {}
    return {
        "description": text[:MAX_DESCRIPTION] if isinstance(text, str) else "",
        "annotations": {ours: given.get(theirs) for ours, theirs in HINTS.items()},
    }
