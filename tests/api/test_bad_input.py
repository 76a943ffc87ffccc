import codecs
import json
import socket
from urllib.parse import urlsplit

import pytest

from tests.support.api import LOOKUP, turn_body

ID = "019b0a12-7c41-7e24-8ed2-0e07c1bdb311"
OUTPUT = {"structured_output": {"schema": {"type": "object"}}}
SEARCH = {"type": "web_search", "web_search": {}}
SERVER = {"name": "s", "url": "https://localhost/mcp"}


def spec(**members):
    return {"spec": members}


REFUSED = [
    ({"surprise": 1}, "/surprise"),
    ({"agent_key": ""}, "/agent_key"),
    ({"agent_key": "a\x00"}, "/agent_key"),
    ({"agent_key": 7}, "/agent_key"),
    ({"tenant_key": None}, "/tenant_key"),
    ({"idempotency_key": "k" * 256}, "/idempotency_key"),
    ({"session_id": f"sesn_{ID}\n"}, "/session_id"),
    ({"session_id": f"sesn_{ID}", "session_key": "s"}, "/session_key"),
    ({"session_id": f"sesn_{ID}", "session_options": {"metadata": {}}}, "/session_options"),
    ({"session_options": {}}, "/session_options"),
    ({"session_options": {"retention": {"ttl_seconds": 60}}}, "/session_options/retention/ttl_seconds"),
    ({"input": ""}, "/input"),
    ({"input": []}, "/input"),
    ({"input": [{"type": "text", "text": "a"}] * 65}, "/input"),
    ({"input": [{"type": "audio"}]}, "/input/0/type"),
    ({"input": [{"type": ["text"]}]}, "/input/0/type"),
    ({"input": [{"type": "text", "text": "a", "title": "b"}]}, "/input/0/title"),
    ({"metadata": {"a/b": "x"}}, "/metadata/a~1b"),
    ({"metadata": {"a": "é" * 257}}, "/metadata/a"),
    ({"metadata": {"a": 1}}, "/metadata/a"),
    ({"metadata": {f"k{n}": "" for n in range(17)}}, "/metadata"),
    ({"if_active": "wait"}, "/if_active"),
    ({"notify": {"url": "http://localhost/"}}, "/notify/url"),
    ({"notify": {"url": "https://user@localhost/"}}, "/notify/url"),
    ({"notify": {"url": "https://localhost/#a"}}, "/notify/url"),
    ({"notify": {"url": "https://localhost/", "events": ["invocation.settled"] * 2}}, "/notify/events"),
    ({"provider": "nobody", "model": "m"}, "/spec/model/provider"),
    (spec(limits={"max_iterations": "2"}), "/spec/limits/max_iterations"),
    (spec(limits={"max_iterations": True}), "/spec/limits/max_iterations"),
    (spec(limits={"max_iterations": 101}), "/spec/limits/max_iterations"),
    (spec(limits={"total_timeout_seconds": 10**30}), "/spec/limits/total_timeout_seconds"),
    (spec(limits={"max_estimated_cost_usd": 1e-7}), "/spec/limits/max_estimated_cost_usd"),
    (spec(limits={"max_estimated_cost_usd": 1e300}), "/spec/limits/max_estimated_cost_usd"),
    (spec(limits={"max_iterations": 1}, tools=[LOOKUP]), "/spec/limits/max_iterations"),
    (spec(tools=[LOOKUP, LOOKUP]), "/spec/tools/1/name"),
    (spec(tools=[LOOKUP | {"name": "nvoken_x"}]), "/spec/tools/0/name"),
    (spec(tools=[LOOKUP | {"name": "a.b"}]), "/spec/tools/0/name"),
    (spec(tools=[LOOKUP | {"mode": "magic"}]), "/spec/tools/0/mode"),
    (spec(tools=[LOOKUP | {"mode": "callback"}]), "/spec/tools/0/callback"),
    (spec(tool_choice={"mode": "required"}), "/spec/tool_choice/mode"),
    (spec(tool_choice={"mode": "named"}, tools=[LOOKUP]), "/spec/tool_choice/name"),
    (spec(tool_choice={"mode": "named", "name": "other"}, tools=[LOOKUP]), "/spec/tool_choice/name"),
    (spec(tool_choice={"mode": "none"}, **OUTPUT), "/spec/tool_choice/mode"),
    (spec(tool_choice={"mode": "required"}, tools=[LOOKUP], reasoning={"effort": "low"}), "/spec/tool_choice/mode"),
    (spec(outcome={"description": "d", "rubric": "r"}, **OUTPUT), "/spec/outcome"),
    (spec(sampling={"temperature": 0}), "/spec/sampling/temperature"),
    (spec(reasoning={}), "/spec/reasoning"),
    (spec(reasoning={"budget_tokens": 2000}), "/spec/reasoning/budget_tokens"),
    ({"model": "claude-haiku-4-5"} | spec(reasoning={"budget_tokens": 2000}), "/spec/reasoning/budget_tokens"),
    ({"model": "uncataloged"} | spec(reasoning={"effort": "low"}), "/spec/reasoning/effort"),
    ({"model": "uncataloged"} | spec(provider_tools=[SEARCH]), "/spec/provider_tools/0"),
    ({"provider": "openai"} | spec(provider_tools=[SEARCH]), "/spec/provider_tools/0"),
    (
        spec(provider_tools=[SEARCH | {"web_search": {"allowed_domains": ["https://a.example"]}}]),
        "/spec/provider_tools/0/web_search/allowed_domains/0",
    ),
    (spec(mcp_servers=[SERVER | {"name": "NVokenX"}]), "/spec/mcp_servers/0/name"),
    (spec(mcp_servers=[SERVER, SERVER]), "/spec/mcp_servers/1/name"),
    (spec(mcp_servers=[SERVER | {"headers": {"HOST": "x"}}]), "/spec/mcp_servers/0/headers/HOST"),
    (spec(mcp_servers=[SERVER | {"headers": {"X-A": "a\r\nB: b"}}]), "/spec/mcp_servers/0/headers/X-A"),
]


@pytest.mark.parametrize(("members", "path"), REFUSED)
def test_a_bad_member_is_named_and_nothing_is_stored(api, members, path):
    refusal = api.refused(400, **members)
    assert (refusal["code"], refusal["details"]["path"]) == ("invalid_request", path)
    assert api.pages("/v1/sessions") == []


def nested(depth):
    return '{"input":' + "[" * depth + "]" * depth + "}"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "not valid JSON"),
        ("{", "not valid JSON"),
        ('{"input": NaN}', "not valid JSON"),
        ('{"input": "\\ud800 x"}', "not valid JSON"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b'{"input": "\xe9"}', "UTF-8"),
        ('{"input": 1e999}', "out of range"),
        ('{"input": %s}' % ("9" * 5000), "not valid JSON"),
        ("[]", "must be an object"),
        ("null", "must be an object"),
        (nested(64), "nested more than 64"),
        (nested(200_000), "nested more than 64"),
        (json.dumps(turn_body("x" * (1 << 20))), "1 MiB"),
        ("[" + "0," * (4 << 20) + "0]", "1 MiB"),
    ],
    ids=range(14),
)
def test_a_bad_body_gets_its_cause(api, data, cause):
    assert cause in api.expect(400, "POST", "/v1/invocations", data=data)["message"]


def test_a_body_as_an_editor_saves_it_is_the_same_request(api):
    body = turn_body()
    saved = codecs.BOM_UTF8 + json.dumps(body, indent=2).replace("\n", "\r\n").encode() + b"\r\n"
    headers = {"Content-Type": "Application/JSON; charset=UTF-8", "Authorization": f"bearer  {api.key} "}
    assert (
        api.admit_body(body).id
        == api.expect(202, "POST", "/v1/invocations", data=saved, headers=headers)["invocation_id"]
    )


def test_a_form_is_told_to_be_json(api):
    assert "Content-Type" in api.refused(400, headers={"Content-Type": "text/plain"})["message"]


def test_a_cost_limit_is_read_as_the_decimal_it_spells(api):
    for amount in (0.07, 0.000003, 4.35, 1000):
        assert (
            api.admit(spec={"limits": {"max_estimated_cost_usd": amount}}).ack["limits"]["max_estimated_cost_usd"]
            == amount
        )


@pytest.mark.parametrize(
    "path",
    [
        "/v1/invocations/nope",
        f"/v1/invocations/sesn_{ID}",
        "/v1/invocations?limit=0",
        "/v1/invocations?limit=201",
        "/v1/invocations?limit=1&limit=2",
        "/v1/invocations?status=done",
        "/v1/invocations?cursor=abc",
        "/v1/invocations?cursor=%C3%A9",
        "/v1/invocations?tenant_key=a%00",
        "/v1/invocations?tenant_key=a&default_tenant=true",
        f"/v1/sessions?agent_key=a&agent_id=agnt_{ID}",
        "/v1/sessions?surprise=1",
        "/v1/models?provider=nobody",
        "/v1/usage/daily?start_date=yesterday",
        "/v1/usage/daily?start_date=2026-02-02&end_date=2026-02-01",
    ],
)
def test_a_bad_path_or_query_is_a_400(api, path):
    assert api.expect(400, "GET", path)["code"] == "invalid_request"


def test_unknown_routes_and_methods_get_the_envelope(api):
    assert api.expect(404, "GET", "/v2/anything")["code"] == "not_found"
    assert api.expect(405, "PUT", "/v1/invocations")["code"] == "invalid_request"


def test_a_stop_takes_no_body(api):
    api.run().post("cancel", {}, 400)


def raw_exchange(api, head, chunks=()):
    """Sends a request that never ends, and returns the reply."""
    address = urlsplit(api.url)
    with socket.create_connection((address.hostname, address.port), 10) as connection:
        connection.sendall(head.replace("\n", "\r\n").encode())
        for chunk in chunks:
            connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        reply = b""
        while not reply.endswith(b"}"):
            reply += connection.recv(4096)
    return reply.decode()


@pytest.mark.parametrize(
    ("framing", "chunks"), [("Content-Length: 99999999999", []), ("Transfer-Encoding: chunked", [b" " * 65536] * 18)]
)
def test_a_body_past_its_limit_is_refused_before_it_ends(api, framing, chunks):
    head = f"POST /v1/sessions HTTP/1.1\nHost: x\nAuthorization: Bearer {api.key}\nContent-Type: application/json\n"
    reply = raw_exchange(api, f"{head}{framing}\n\n", chunks)
    assert reply.startswith("HTTP/1.1 400") and "larger than 1 MiB" in reply


def test_malformed_http_gets_the_envelope(api):
    reply = raw_exchange(api, f"GET /{'x' * 9000} HTTP/1.1\n\n")
    assert "X-Request-Id" in reply and '"invalid_request"' in reply
