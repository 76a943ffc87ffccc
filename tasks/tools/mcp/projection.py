"""Which of an MCP server's tools a model is offered, and under what names."""

import re
import zlib
from collections import Counter
from typing import Literal

from msgspec import Struct

from models.codec import Json, deeper_than, encode
from models.domain import json_schema, schema_subset
from models.domain.pacing import breathe
from models.domain.spec import McpServer
from models.domain.tools import McpHints, McpTool

MAX_TOOLS, MAX_NAME, MAX_DESCRIPTION = 64, 64, 4096
MAX_JSON_DEPTH = 2 * schema_subset.MAX_DEPTH  # a position and its `properties` are two levels

Reason = Literal[
    "not_allowlisted", "invalid_name", "name_collision", "invalid_schema", "schema_too_large", "schema_too_deep"
]


class Exclusion(Struct):
    server_name: str
    remote_name: str
    reason: Reason


class Projection(Struct):
    tools: list[McpTool] = []
    exclusions: list[Exclusion] = []


def project(server: McpServer, remote: list[Json], taken: set[str]) -> Projection:
    """The tools come in the order of the allowlist, or else by name."""
    counts, allowed, projection = Counter(tool["name"] for tool in remote), server.allowed_tools, Projection()
    plain_names = Counter(_plain_name(server, name) for name in counts)
    for tool in sorted(remote, key=lambda tool: tool["name"]):
        breathe()
        remote_name, schema = tool["name"], tool.get("inputSchema")
        name = _projected_name(server, remote_name, plain_names)
        faults: dict[Reason, object] = {
            "not_allowlisted": allowed and remote_name not in allowed,
            "invalid_name": not remote_name.strip(),
            "name_collision": name in taken or counts[remote_name] > 1,
            "invalid_schema": not isinstance(schema, dict) or schema.get("type") != "object",
            "schema_too_large": len(encode(schema)) > json_schema.MAX_BYTES,
            "schema_too_deep": deeper_than(schema, MAX_JSON_DEPTH),
        }
        if reason := next((reason for reason, applies in faults.items() if applies), None):
            projection.exclusions.append(Exclusion(server.name, remote_name, reason))
        else:
            described = _description(tool), _hints(tool)
            projection.tools.append(McpTool(server.name, remote_name, name, tool["inputSchema"], *described))
    if allowed:
        projection.tools.sort(key=lambda tool: allowed.index(tool.remote_name))
    return projection


def _plain_name(server: McpServer, remote_name: str) -> str:
    """Cut once it is surely too long."""
    return f"{server.name}__{re.sub('[^A-Za-z0-9_-]', '_', remote_name[:MAX_NAME])}"


def _projected_name(server: McpServer, remote_name: str, plain_names: Counter[str]) -> str:
    """`files.read` becomes `files_read`. It gains a checksum if that is too long, or is another tool's name too."""
    name = _plain_name(server, remote_name)
    if len(name) <= MAX_NAME and (plain_names[name] == 1 or name == f"{server.name}__{remote_name}"):
        return name
    checksum = f"_{zlib.crc32(remote_name.encode()):08x}"
    return name[: MAX_NAME - len(checksum)] + checksum


def _description(tool: Json) -> str:
    return text[:MAX_DESCRIPTION] if isinstance(text := tool.get("description"), str) else ""


def _hints(tool: Json) -> McpHints:
    """A member of the wrong type counts as absent."""
    given = annotations if isinstance(annotations := tool.get("annotations"), dict) else {}
    hints = {name: hint for name, hint in given.items() if isinstance(hint, bool)}
    return McpHints(hints.get("readOnlyHint"), hints.get("idempotentHint"), hints.get("destructiveHint"))
