"""The tools that the worker itself runs. Whatever goes wrong becomes an error result for the model."""

import gevent

from models import credentials, tool_calls
from models.codec import Json
from models.records import Call, Turn
from models.tools import Toolbox
from tasks import tracing
from tasks.addresses import EgressRefused
from tasks.egress import EgressFailed
from tasks.tools import fetch, mcp

OUT_OF_TIME = "The turn ran out of time during this call."


def run(tools: Toolbox, spec: Json, turn: Turn, seconds_left: float, call: Call) -> Json:
    content: object
    try:
        with tracing.tool_span(call.name, call.id), gevent.Timeout(seconds_left, EgressFailed(OUT_OF_TIME)):
            if call.mode == "builtin":
                content, is_error = fetch.fetch(call.input.get("url")), False
            else:
                origin = tools[call.name].source
                server = next(server for server in spec["mcp_servers"] if server["name"] == origin["server_name"])
                headers = credentials.unseal(turn).mcp_headers.get(server["name"], {})
                content, is_error = mcp.call(server, headers, origin["remote_name"], call.input)
    except (EgressRefused, EgressFailed) as error:
        code = "egress_refused" if isinstance(error, EgressRefused) else "tool_call_failed"
        content, is_error = {"code": code, "message": str(error)}, True
    return tool_calls.result(call.id, content, is_error=is_error)
