import json

import pytest

from tasks.tools.projection import project
from tests.support.api import LOOKUP, Script, unique
from tests.support.mcp_server import CALLS, mcp_server
from tests.support.peers import hang, reply

DONE = {"say": "done"}


@pytest.fixture(scope="module", params=["json", "sse"])
def server(authority, request):
    with mcp_server(authority.issue_cert("localhost"), json_response=request.param == "json") as url:
        yield {"name": "s", "url": url}


def using(*names, **arguments):
    return {"tools": [{"name": f"s__{name}", "input": arguments} for name in names]}


def listed(api, server, status=200):
    return api.expect(status, "POST", "/v1/mcp/list-tools", {"server": server})


def test_every_page_is_listed_and_each_exclusion_has_its_reason(api, server):
    found = listed(api, server)
    assert [tool["projected_name"] for tool in found["tools"]] == [
        "s__add",
        "s__fail",
        "s__flood",
        "s__look",
        "s__meet",
    ]
    assert found["tools"][3]["annotations"] == {
        "read_only_hint": True,
        "idempotent_hint": None,
        "destructive_hint": None,
    }
    reasons = {
        "files.read": "invalid_name",
        "x" * 70: "invalid_name",
        "large": "schema_too_large",
        "deep": "schema_too_deep",
    }
    assert {one["remote_name"]: one["reason"] for one in found["exclusions"]} == reasons


def test_an_allowlist_orders_the_tools_and_must_be_met(api, server):
    found = listed(api, server | {"allowed_tools": ["meet", "add"]})
    assert [tool["remote_name"] for tool in found["tools"]] == ["meet", "add"]
    assert {one["reason"] for one in found["exclusions"]} == {"not_allowlisted"}
    assert "files.read" in listed(api, server | {"allowed_tools": ["files.read"]}, 502)["message"]


def test_a_name_in_use_is_a_collision():
    remote = [{"name": name, "inputSchema": {"type": "object"}} for name in ("twice", "twice", "taken")]
    tools, exclusions = project({"name": "s"}, remote, {"s__taken"})
    assert (tools, [one["reason"] for one in exclusions]) == ([], ["name_collision"] * 3)


def test_a_turn_calls_tools_with_headers_that_are_never_shown(api, stack, server):
    tag, secret = unique(), f"Bearer {unique()}"
    step = using("add", "fail", a=1, b=2, tag=tag)
    step["tools"].append({"name": "lookup", "input": {}})
    spec = {"tools": [LOOKUP], "mcp_servers": [server | {"headers": {"Authorization": secret}}]}
    turn = api.admit(script := Script(step, DONE), spec=spec)
    turn.wait_for("waiting")
    assert secret not in stack.dump() + json.dumps(turn.get())
    turn.answer()
    results = {json.dumps(block["content"]): "is_error" in block for block in turn.finish().tool_results}
    added = {"content": [{"type": "text", "text": "3"}], "structured_content": {"sum": 3}}
    assert results == {
        json.dumps(added): False,
        '{"content": [{"type": "text", "text": "fail"}]}': True,
        '"shipped"': False,
    }
    assert CALLS[tag] == [secret, secret]
    assert script.bodies[0]["tools"] == script.bodies[1]["tools"]


def test_calls_in_one_reply_run_at_once(api, server):
    turn = api.run(Script(using("meet", "meet", "meet", tag=unique(), company=3), DONE), spec={"mcp_servers": [server]})
    assert [block.get("is_error") for block in turn.tool_results] == [None] * 3


@pytest.mark.parametrize(
    ("step", "cause"), [(using("meet", tag="alone", company=99), "in time"), (using("flood"), "too large")]
)
def test_a_call_is_bounded_in_time_and_size(api, server, step, cause):
    seconds = 1 if cause == "in time" else 20
    turn = api.run(Script(step, DONE), spec={"mcp_servers": [server | {"timeouts": {"call_seconds": seconds}}]})
    assert cause in turn.tool_results[0]["content"]["message"] and turn.output_text == "done"


def test_a_deadline_during_a_call_ends_at_the_seam(api, server):
    spec = {"mcp_servers": [server], "limits": {"active_timeout_seconds": 2}}
    assert api.run(Script(using("meet", tag=unique(), company=2)), spec=spec).ending == ("incomplete", "deadline")


@pytest.mark.parametrize("responder", [hang, reply(b"SECRET-WORDS", 401), reply(b"<html>")])
def test_a_server_that_cannot_be_listed_fails_the_turn_before_any_model_call(api, endpoint, responder):
    server = {"name": "s", "url": endpoint(responder).url, "timeouts": {"discovery_seconds": 1}}
    turn = api.run(script := Script(), spec={"mcp_servers": [server]})
    assert (turn.ending, script.requests) == (("failed", "mcp_discovery_failed"), [])
    assert "SECRET-WORDS" not in json.dumps(turn.invocation)


def handwritten(tools):
    """A server of the older protocol, which sends what no SDK would."""

    def respond(handler):
        request = handler.server.endpoints[handler.path].received[-1]
        message = request.body if request.raw else {}
        info = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        }
        result = {"initialize": info, "tools/list": {"tools": tools}}.get(message.get("method"))
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        body = {"jsonrpc": "2.0", "id": message.get("id"), **answer}
        (reply(body, headers={"Content-Type": "application/json"}) if "id" in message else reply(status=202))(handler)

    return respond


def test_one_tool_with_a_bad_schema_does_not_hide_the_others(api, endpoint):
    schemas = {"good": {"type": "object"}, "text": {"type": "string"}, "empty": {}, "null": None}
    found = listed(
        api,
        {"name": "s", "url": endpoint(handwritten([{"name": n, "inputSchema": s} for n, s in schemas.items()])).url},
    )
    assert ([tool["remote_name"] for tool in found["tools"]], [one["reason"] for one in found["exclusions"]]) == (
        ["good"],
        ["invalid_schema"] * 3,
    )
