import json

import pytest
import requests

from models.domain.spec import McpServer
from tasks.tools.mcp import results
from tasks.tools.mcp.projection import project
from tests.support.api import LOOKUP, MODELS, Script, calling, unique
from tests.support.mcp_server import CALLS, ENDED_SESSIONS, PAGES, REQUEST_IDS, SCREENSHOT, mcp_server
from tests.support.peers import hang, reply
from tests.support.stack import eventually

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
    names = [tool["projected_name"].removeprefix("s__") for tool in found["tools"]]
    assert names[:-1] == ["add", "fail", "files_read", "flood", "look", "meet", "shoot", "visit"]
    assert len(found["tools"][-1]["projected_name"]) == 64
    assert found["tools"][4]["annotations"] == {
        "read_only_hint": True,
        "idempotent_hint": None,
        "destructive_hint": None,
    }
    reasons = {"large": "schema_too_large", "deep": "schema_too_deep"}
    assert {one["remote_name"]: one["reason"] for one in found["exclusions"]} == reasons


def test_an_allowlist_orders_the_tools_and_must_be_met(api, server):
    found = listed(api, server | {"allowed_tools": ["meet", "add"]})
    assert [tool["remote_name"] for tool in found["tools"]] == ["meet", "add"]
    assert {one["reason"] for one in found["exclusions"]} == {"not_allowlisted"}
    assert "deep" in listed(api, server | {"allowed_tools": ["deep"]}, 502)["message"]


def test_names_are_made_to_fit_and_one_in_use_is_a_collision():
    remote = [
        {"name": name, "inputSchema": {"type": "object"}} for name in ("twice", "twice", "taken", "a.b", "a_b", "")
    ]
    found = project(McpServer("s", "url"), remote, {"s__taken"})
    assert [one.reason for one in found.exclusions] == ["invalid_name"] + ["name_collision"] * 3
    dotted, plain = (tool.projected_name for tool in found.tools)
    assert plain == "s__a_b" and dotted.startswith("s__a_b_")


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
    ("step", "cause"),
    [(using("meet", tag="alone", company=99), "in time"), (using("flood", bytes=9 << 20), "too large")],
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


@pytest.mark.parametrize("provider", MODELS)
def test_awkward_tools_and_images_work_with_every_provider(api, server, provider):
    turn = api.run(
        script := Script(using("files_read", "shoot"), DONE), provider=provider, spec={"mcp_servers": [server]}
    )
    assert (turn.output_text, [request["refused"] for request in script.requests]) == ("done", [None, None])
    sent, shown = json.dumps(script.bodies[1]), json.dumps(turn.tool_results)
    assert "files.read" in sent and sent.count(SCREENSHOT) == (provider != "local")
    assert '"media_type": "image/png"' in shown and len(shown) < 1000


@pytest.mark.parametrize(("size", "words"), [(150_000, range(30_000, 30_001)), (600_000, range(50_000, 52_500))])
def test_a_long_result_reaches_the_model_once_and_is_cut_if_it_must_be(api, server, size, words):
    api.run(script := Script(using("flood", bytes=size), DONE), spec={"mcp_servers": [server]})
    sent = json.dumps(script.bodies[1]["messages"][-1])
    assert sent.count("word ") in words and ("[Truncated" in sent) == (size > 256 << 10)


@pytest.mark.parametrize(
    ("texts", "structured", "is_mirrored"),
    [
        (["3"], {"sum": 3}, True),
        (['{"a": "caf\\u00e9\\nbar", "b": null}'], {"a": "café\nbar", "b": None}, True),
        (["a", "b"], {"result": ["a", "b"]}, True),
        (["Found 2 orders."], {"orders": ["o-1", "o-2"]}, False),
        ([], {"done": True}, False),
    ],
)
def test_a_structured_result_is_sent_unless_the_text_says_the_same(texts, structured, is_mirrored):
    assert results.is_mirrored(structured, texts) == is_mirrored


def test_whatever_a_result_holds_something_stands_for_it():
    odd = [{"type": "audio"}, {"type": "image", "data": "AAAA"}, 7, {"type": "resource", "resource": {"text": "T"}}]
    kept = results.keep({"content": odd, "structuredContent": json.loads("[" * 40 + '"deep"' + "]" * 40)})
    texts = [part["text"] for part in kept.content["content"]]
    assert all("not shown" in text for text in texts[:3]) and texts[3] == "T" and "deep" in texts[4]


def test_a_tool_that_a_provider_refuses_in_every_form_is_left_out(api, server):
    refusal = {"error": {"message": "Invalid schema for function 's__add': no"}}
    turn = api.run(Script({"say": "ok", "refuse": ['"name": "s__add"', 400, refusal]}), spec={"mcp_servers": [server]})
    assert turn.output_text == "ok"


@pytest.fixture(scope="module")
def stateful(authority):
    with mcp_server(authority.issue_cert("localhost"), json_response=False, has_sessions=True) as url:
        yield {"name": "s", "url": url}


def browsing(api, server):
    """Visits two pages, waits for a host tool, and then visits a third. Returns the waiting turn and its session."""
    first = unique()
    steps = using("visit", page=first), using("visit", page="b"), calling("lookup"), using("visit", page="c"), DONE
    spec = {"tools": [LOOKUP], "mcp_servers": [server], "limits": {"max_iterations": 9}}
    turn = api.admit(Script(*steps), spec=spec)
    turn.wait_for("waiting")
    [session] = [session for session, pages in PAGES.items() if pages == [first, "b"]]
    return turn, session


def test_one_session_serves_a_turn_across_a_wait_and_is_then_ended(api, stack, stateful):
    turn, session = browsing(api, stateful)
    assert session not in stack.dump()
    turn.answer()
    assert turn.finish().tool_results[-1]["content"]["content"][0]["text"].endswith(" b c")
    assert len(set(REQUEST_IDS[session])) == 3
    eventually(lambda: session in ENDED_SESSIONS)


def test_a_session_that_the_server_has_ended_is_replaced_and_the_model_is_told(api, authority, stateful):
    turn, session = browsing(api, stateful)
    with authority.cert_pem.tempfile() as trusted:
        requests.delete(stateful["url"], headers={"mcp-session-id": session}, verify=trusted).raise_for_status()
    turn.answer()
    notice, pages = turn.finish().tool_results[-1]["content"]["content"]
    assert "new one" in notice["text"] and pages["text"] == "c"
