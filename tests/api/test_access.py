"""Every route against every kind of key."""

import pytest
import requests

from models.access import api_keys
from models.ids import new_id
from tests.conversations.support import DIGEST, IMAGE, text
from tests.schedules.support import YEARLY, put, request
from tests.support.api import LOOKUP, Api, Script, calling, turn_body, unique

TURN, SESSION = "/v1/invocations/{invocation_id}", "/v1/sessions/{session_id}"
SCHEDULE = "/v1/schedules/{schedule_key}"
KINDS = ("runtime", "viewer", "its tenant", "other tenant", "its session", "other session", "other app", "none")


def read(status=200):
    return status, status, status, 404, status, 404, 404, 401


def write(status):
    return status, 403, status, 404, status, 404, 404, 401


ANY_KEY = (200,) * 7 + (401,)
APP_WIDE = (200, 403, 403, 403, 403, 403, 404, 401)
BEYOND_A_SESSION = (200, 200, 200, 200, 403, 403, 200, 401)
OF_ADMINS = (
    *("POST /v1/keys", "GET /v1/keys", "DELETE /v1/keys/{key_id}", "POST /v1/signing-keys"),
    *("PUT /v1/provider-keys/{provider}", "GET /v1/provider-keys", "DELETE /v1/provider-keys/{provider}"),
    *("GET /v1/deliveries", "POST /v1/deliveries/{delivery_id}/retry", "PATCH /v1/tenants/{tenant_key}"),
    *("POST /v1/erasures", "GET /v1/erasures/{erasure_id}"),
)
OF_BROWSERS = (
    *("POST /v1/ui/ai-sdk", "GET /v1/ui/ai-sdk/{chat_id}/stream", "GET /v1/ui/ai-sdk/{chat_id}/messages"),
    *("POST /v1/ui/ag-ui", "GET /v1/ui/chats", "DELETE /v1/ui/chats/{chat_id}", "POST /v1/ui/chats/{chat_id}/stop"),
)
ROUTES = {
    "GET /v1/identity": ANY_KEY,
    "GET /v1/models": ANY_KEY,
    "GET /v1/models/{provider}/{model_id}": ANY_KEY,
    "GET /v1/usage/daily": ANY_KEY,
    "GET /v1/agents": ANY_KEY,
    "GET /v1/sessions": ANY_KEY,
    "GET /v1/invocations": ANY_KEY,
    "GET /v1/agents/{agent_id}": read(),
    f"GET {TURN}": read(),
    f"GET {TURN}/result": read(),
    f"GET {TURN}/stream": read(),
    f"GET {TURN}/pending-inputs": read(),
    f"GET {TURN}/model-calls": APP_WIDE,
    f"GET {TURN}/model-calls/{{number}}/request": APP_WIDE,
    f"GET {SESSION}": read(),
    f"GET {SESSION}/messages": read(),
    f"GET {SESSION}/media/{{digest}}": read(),
    f"GET {SESSION}/transcript": read(),
    f"GET {SESSION}/transcript/stream": read(),
    "POST /v1/invocations": write(202),
    f"POST {TURN}/cancel": write(200),
    f"POST {TURN}/interrupt": write(200),
    f"POST {TURN}/nudge": write(202),
    f"POST {TURN}/tool-results": write(202),
    f"POST {TURN}/pending-inputs/{{pending_input_id}}/cancel": write(200),
    f"POST {SESSION}/messages": write(409),
    f"POST {SESSION}/fork": (201, 403, 201, 404, 403, 403, 404, 401),
    f"POST {TURN}/approvals": write(202),
    "POST /v1/tool-calls/claim": write(200),
    "POST /v1/tool-calls/{tool_call_id}/extend": write(200),
    f"PATCH {SESSION}": write(200),
    f"DELETE {SESSION}": write(204),
    "POST /v1/sessions": (201, 403, 201, 201, 403, 403, 201, 401),
    "POST /v1/mcp/list-tools": (502, 403, 502, 502, 502, 502, 502, 401),
    "GET /v1/usage/records": BEYOND_A_SESSION,
    "GET /v1/usage/summary": BEYOND_A_SESSION,
    "GET /v1/tenants": BEYOND_A_SESSION,
    "GET /v1/tenants/{tenant_key}": (200, 200, 200, 403, 403, 403, 404, 401),
    "GET /v1/schedules": BEYOND_A_SESSION,
    f"GET {SCHEDULE}": (200, 200, 200, 404, 403, 403, 404, 401),
    f"PUT {SCHEDULE}": (200, 403, 200, 403, 403, 403, 200, 401),
    f"PATCH {SCHEDULE}": (200, 403, 200, 404, 403, 403, 404, 401),
    f"DELETE {SCHEDULE}": (204, 403, 204, 404, 403, 403, 404, 401),
    "GET /v1/export": (200, 403, 200, 200, 200, 200, 200, 401),
    **dict.fromkeys(OF_ADMINS, (403,) * 7 + (401,)),
    "POST /v1/client-tokens": (201, 403, 201, 201, 403, 403, 201, 401),
    **dict.fromkeys(OF_BROWSERS, (401,) * 8),
    "GET /v1/ui/media/{session_id}/{digest}": (400,) * 8,
}


def test_the_table_names_every_route(stack):
    paths = requests.get(f"{stack.url()}/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path] if method != "parameters"} == set(
        ROUTES
    )


@pytest.mark.parametrize("route", ROUTES)
def test_each_kind_of_key_gets_what_it_should(api, new_api, stack, route):
    script = Script(calling("lookup", "pay"), {"say": "x", "gate": True})
    tools = [LOOKUP, LOOKUP | {"name": "pay", "approval": "required"}]
    turn = api.admit([IMAGE, text(script.text)], spec={"tools": tools}, tenant_key="acme")
    [call], nudge = turn.pending_calls(), turn.nudge("more")
    [approval], _ = turn.pending_approvals(), api.claim()
    neighbour = api.expect(201, "POST", "/v1/sessions", {"tenant_key": "acme"})
    scheduled = YEARLY | {"request": request(tenant_key="acme")}
    if "schedule" in route:
        put(api, "nightly", **scheduled)
    callers = [
        api,
        new_api(api.app, profile="Viewer"),
        new_api(api.app, tenant_key="acme"),
        new_api(api.app, tenant_key="other"),
        new_api(api.app, session_id=turn.session_id),
        new_api(api.app, session_id=neighbour["id"]),
        new_api(),
        Api(api.url, "tk_wrong"),
    ]
    body = {
        "POST /v1/invocations": turn_body(session_id=turn.session_id, if_active="supersede"),
        f"POST {TURN}/nudge": {"content": "more"},
        f"POST {TURN}/tool-results": {"results": [{"tool_call_id": call, "content": 1}]},
        f"PATCH {SESSION}": {"metadata": {"a": "b"}},
        f"POST {SESSION}/messages": {"idempotency_key": "k", "messages": [{"role": "user", "content": "hello"}]},
        f"POST {SESSION}/fork": {"idempotency_key": "k"},
        f"POST {TURN}/approvals": {"decisions": [{"tool_call_id": approval, "approved": True}]},
        "POST /v1/tool-calls/claim": {"names": ["lookup"], "invocation_id": turn.id},
        "POST /v1/tool-calls/{tool_call_id}/extend": {"attempt": 1},
        "POST /v1/sessions": {},
        f"PUT {SCHEDULE}": scheduled,
        f"PATCH {SCHEDULE}": {"paused": True},
        "POST /v1/client-tokens": {"agent_key": "agent", "user_key": "ann", "spec": turn_body()["spec"]},
        "POST /v1/mcp/list-tools": {"server": {"name": "s", "url": f"https://127.0.0.1:{stack.ports['serve']}"}},
    }.get(route)
    names = {"provider": "openai", "model_id": "m", "number": 1, "digest": DIGEST, "tenant_key": "acme", "chat_id": "c"}
    ids = {"tool_call_id": call, "key_id": new_id("cred"), "erasure_id": new_id("ersr"), "delivery_id": "d"}
    method, path = route.format(**turn.ack, **nudge, **names, **ids, schedule_key="nightly").split()
    # The refused go first, and an erasure can succeed only once.
    cases = sorted(zip(ROUTES[route], KINDS, callers, strict=True), key=lambda case: -case[0])
    for status, kind, caller in cases[: 6 if method == "DELETE" else None]:
        with caller.send(method, path, body, stream=True) as reply:
            assert reply.status_code == status, kind


def test_lists_show_each_key_only_its_own(api, new_api):
    turns = [api.run(agent_key=unique(), **tenant) for tenant in ({}, {"tenant_key": "a"}, {"tenant_key": "a"})]
    for caller, seen in (
        (api, turns),
        (new_api(api.app, tenant_key="a"), turns[1:]),
        (new_api(api.app, session_id=turns[1].session_id), turns[1:2]),
        (new_api(), []),
    ):
        for name in ("invocation", "session", "agent"):
            assert [item["id"] for item in caller.pages(f"/v1/{name}s")] == [
                turn.ack[f"{name}_id"] for turn in seen[::-1]
            ]
        assert sum(bucket["invocations"] for bucket in caller.get("/v1/usage/daily")["items"]) == len(seen)


def test_a_tenant_key_fills_in_its_tenant_and_may_name_no_other(api, new_api):
    tenant = new_api(api.app, tenant_key="a")
    assert api.get(tenant.run().session_path)["tenant_key"] == "a"
    tenant.refused(403, tenant_key="b")
    tenant.expect(403, "GET", "/v1/sessions", tenant_key="b")
    tenant.expect(403, "GET", "/v1/invocations", default_tenant="true")


def test_a_session_key_cannot_start_or_replay_into_another_session(api, new_api):
    other = turn_body()
    api.admit_body(other)
    bound = new_api(api.app, session_id=api.run(session_key="mine").session_id)
    bound.expect(403, "POST", "/v1/invocations", other)
    bound.refused(403, session_key="another")
    bound.admit(session_key="mine")


def test_identity_describes_the_key(api, new_api):
    described = new_api(api.app, profile="Viewer", tenant_key="a").get("/v1/identity")["authentication"]
    assert (described["effective_profile"], described["tenant_key"]) == ("Viewer", "a")
    assert "get_session" in described["operations"] and "create_invocation" not in described["operations"]


def test_revoking_a_key_ends_its_open_streams(api, db):
    turn = api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]})
    frames = turn.frames()
    api_keys.revoke(db, api.key)
    assert list(frames)[-1].data["reason"] == "rotate"
    api.expect(401, "GET", turn.path)


def test_a_session_bound_key_learns_nothing_from_another_sessions_idempotency_key(api, new_api):
    own, theirs = api.run(), api.run("the secret", idempotency_key="theirs")
    bound = new_api(api.app, session_id=own.session_id)
    right, wrong = (
        bound.refused(404, guess, idempotency_key="theirs", session_id=own.session_id) for guess in ("the secret", "no")
    )
    assert right | {"request_id": None} == wrong | {"request_id": None} and theirs.id not in str(right)
