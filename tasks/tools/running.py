"""Runs one call. Whatever goes wrong becomes an error result for the model."""

from typing import NamedTuple

import gevent
import structlog

from models.domain.blocks import ToolResult
from models.domain.tools import Tool
from models.domain.turns import Call
from tasks.egress.errors import EgressFailed, EgressRefused
from tasks.telemetry import tracing
from tasks.tools.fetch import Fetcher
from tasks.tools.mcp.servers import McpServers

log = structlog.get_logger()

OUT_OF_TIME = "The turn ran out of time during this call."
BROKEN = "The call failed in an unexpected way. It may have run."


class Outcome(NamedTuple):
    result: ToolResult
    images: dict[str, str] = {}  # that the result describes, as base64 by digest


def run_tool(call: Call, tool: Tool, fetcher: Fetcher, servers: McpServers, seconds_left: float) -> Outcome:
    try:
        with tracing.tool_span(call.name, call.id), gevent.Timeout(seconds_left, EgressFailed(OUT_OF_TIME)):
            if not tool.listed_as:
                return Outcome(ToolResult(call.id, fetcher.fetch(call.input.get("url"))))
            kept, is_error = servers.call(tool.listed_as, call.input)
            return Outcome(ToolResult(call.id, kept.content, is_error), kept.images)
    except EgressRefused as error:
        return _failed(call, "egress_refused", str(error))
    except EgressFailed as error:
        return _failed(call, "tool_call_failed", str(error))
    except Exception:
        log.exception("a tool call broke", tool_call_id=call.id)
        return _failed(call, "tool_call_failed", BROKEN)


def _failed(call: Call, code: str, message: str) -> Outcome:
    return Outcome(ToolResult(call.id, {"code": code, "message": message}, is_error=True))
