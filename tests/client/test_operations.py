import re
from datetime import UTC, datetime

import pytest
import requests
import turnkeep_client as tk
from flask import Flask, request
from pydantic import BaseModel

from tests.client.support import MODEL, lookup
from tests.conversations.support import IMAGE, PIXELS
from tests.support.api import LOOKUP, Script, calling, unique
from tests.support.peers import reply
from tests.support.stack import eventually
from tests.tools.test_approvals import PAY

SPEC = {"model": {"provider": "anthropic", "id": "claude-sonnet-5"}, "tools": [LOOKUP, PAY]}


@pytest.fixture
def mcp_url(serve_https):
    server = Flask("mcp")

    @server.post("/")
    def rpc():
        asked = request.json
        greeting = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        result = {
            "initialize": greeting | {"protocolVersion": "2025-06-18"},
            "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("find", "drop")]},
        }.get(asked["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        return {"jsonrpc": "2.0", "id": asked["id"], **reply} if "id" in asked else ("", 202)

    return serve_https(server)


def typed(value):
    """Fails on a member of a reply that the client's types do not declare."""
    if isinstance(value, BaseModel):
        assert not value.model_extra, type(value)
        typed([member for _, member in value])
    elif isinstance(value, list):
        for item in value:
            typed(item)
    return value


def use_turns(client, session_id):
    ack = typed(
        client.create_invocation(Script(calling("lookup", "pay"), {"say": "done"}).text, SPEC, session_id=session_id)
    )
    turn = ack.invocation_id
    frames = client.stream_invocation(turn, deltas=False)
    [call] = next(calls for frame in frames if (calls := typed(frame).invocation.pending_tool_calls))
    nudge = typed(client.nudge_invocation(turn, "hurry")).pending_input_id
    assert [typed(item).content for item in client.list_pending_inputs(turn, status="pending")] == ["hurry"]
    assert typed(client.cancel_pending_input(turn, nudge)).status == "cancelled"
    [leased] = typed(client.claim_tool_calls(["lookup"], invocation_id=turn))
    assert typed(client.extend_tool_call(leased.id, leased.attempt)).id == call.id
    decision = {"tool_call_id": client.get_invocation(turn).pending_approvals[0].id, "approved": False}
    assert not typed(client.submit_approvals(turn, [decision])).decisions[0].approved
    receipt = typed(client.submit_host_tool_results(turn, [{"tool_call_id": call.id, "content": None}]))
    assert receipt.results[0].status == "completed"
    assert typed(list(frames))[-1].result.output_text == "done"
    assert typed(client.get_invocation_result(turn)).invocation == client.get_invocation(turn)
    assert typed(client.get_model_call_request(turn, typed(client.list_model_calls(turn))[0].number)).is_exact
    assert client.interrupt_invocation(turn).stop_reason == client.cancel_invocation(turn).stop_reason == "end_turn"
    assert [item.id for item in client.list_invocations(status=["completed", "failed"])] == [turn]


def use_session(client, session_id):
    assert client.update_session(session_id, metadata={"a": None, "b": "2"}).metadata == {"b": "2"}
    assert typed(list(client.list_sessions(default_tenant=True))) == [client.get_session(session_id)]
    messages = typed(list(client.list_session_messages(session_id, page_size=3)))
    assert [message.role for message in messages] == ["user", "assistant", "tool", "tool", "assistant"]
    pages = typed(list(client.get_session_transcript(session_id, page_size=3)))
    assert [message for page in pages for message in page.messages] == messages
    assert [page.messages for page in client.get_session_transcript(session_id, cursor=pages[-1].resume_cursor)] == [[]]
    frames = typed(list(client.stream_session_transcript(session_id)))
    assert [message for frame in frames for message in frame.messages] == messages
    assert list(client.stream_session_transcript(session_id, cursor=frames[-1].cursor)) == []


def use_fork(client, session_id):
    fork = typed(client.fork_session(session_id, through_sequence=1))
    [added] = typed(client.add_session_messages(fork.id, [{"role": "user", "content": [IMAGE]}]))
    assert client.list_session_messages(fork.id, order="desc", current=True).page().items[0] == added
    assert client.get_session_media(fork.id, added.content[0]["digest"]) == PIXELS


def use_lookups(client, mcp_url):
    [agent] = client.list_agents(agent_key="default")
    assert typed(client.get_agent(agent.id)) == agent
    assert {model.provider for model in typed(client.list_models(provider="openai")).items} == {"openai"}
    assert typed(client.get_model("local", "org/some model")).id == "org/some model"
    listed = typed(client.list_mcp_tools({"name": "shop", "url": mcp_url, "allowed_tools": ["find"]}))
    assert (listed.tools[0].projected_name, listed.exclusions[0].remote_name) == ("shop__find", "drop")
    assert typed(client.get_daily_usage(end_date=datetime.now(UTC).date())).items[0].model_calls == 2
    assert typed(client.get_current_identity()).authentication.effective_profile == "Runtime"


def use_keys(client, target):
    made = typed(client.create_key("viewer", tenant_key="a/b", name="reports"))
    assert client.revoke_key(made.id) is None
    assert [(typed(key).id, bool(key.revoked_at)) for key in client.list_keys(tenant_key="a/b")] == [(made.id, True)]
    assert [typed(client.set_provider_key("openai", "own", tenant_key="a/b"))] == list(client.list_provider_keys())
    client.revoke_provider_key("openai", tenant_key="a/b")
    assert typed(client.create_client_token("ann", SPEC, browser_tools=["lookup"])).token
    assert typed(client.create_signing_key()).version == 1
    client.run("hello", model=MODEL, tenant_key="a/b", notify={"url": target.url})
    [failed] = typed(eventually(lambda: list(client.list_deliveries())))
    client.retry_delivery(failed.id)
    target.wait_for(2)


def use_schedules(client):
    request = {"agent_key": "default", "input": "hi", "spec": SPEC, "tenant_key": "a/b"}
    made = typed(client.put_schedule("nightly", request, cron="0 0 29 2 *"))
    assert list(client.list_schedules(tenant_key="a/b")) == [client.get_schedule("nightly")] == [made]
    assert client.update_schedule("nightly", paused=True, tenant_key="a/b").status == "paused"
    assert client.delete_schedule("nightly") is None


def use_tenants(client):
    assert typed(client.update_tenant("a/b", spend_cap={"usd": 5, "period": "day"})).spend_cap.usd == 5
    assert [client.update_tenant("a/b", spend_cap=None)] == list(client.list_tenants())
    [record] = typed(list(client.list_usage_records(tenant_key="a/b")))
    [total] = typed(client.get_usage_summary(["model", "day"], tenant_key="a/b", start_date=record.occurred_at.date()))
    assert total.estimated_cost_usd == record.estimated_cost_usd == client.get_tenant("a/b").spent_usd
    assert len(list(client.export_sessions(tenant_key="a/b"))) == 6
    assert len(list(client.list_invocations(tenant_key="a/b", created_before=record.occurred_at))) == 1
    assert typed(client.get_erasure(client.create_erasure(tenant_key="a/b").id)).tenant_key == "a/b"


@pytest.mark.parametrize("flavour", ["sync", "async"])
def test_every_served_operation_has_a_method_and_is_used_here(connect, flavour, api, admin, mcp_url, endpoint):
    client = connect(flavour, key=admin.key)
    session = typed(client.create_session(session_options={"metadata": {"a": "1"}}))
    use_turns(client, session.id)
    use_session(client, session.id)
    use_fork(client, session.id)
    use_lookups(client, mcp_url)
    assert client.delete_session(session.id) is None
    use_keys(client, endpoint(reply(status=400), reply()))
    use_schedules(client)
    use_tenants(client)

    paths = requests.get(f"{api.url}/openapi.json").json()["paths"]
    served = [(path, verb, said) for path in paths for verb, said in paths[path].items() if "operationId" in said]
    served = [operation for operation in served if not operation[0].startswith("/v1/ui/")]  # those are for browsers
    assert served
    for path, verb, said in served:
        assert callable(getattr(client, re.sub("([A-Z])", r"_\1", said["operationId"]).lower()))
        pattern = re.sub("{.*?}", "[^/]+", re.sub("{model_id}|{tenant_key}", ".+", path))
        sent = (each.url.path for each in client.wire.requests if each.method == verb.upper())
        assert any(re.fullmatch(pattern, each) for each in sent), f"{verb} {path}"


@pytest.mark.parametrize(("blocking", "awaiting"), [(tk.Client, tk.AsyncClient), (tk.Turn, tk.AsyncTurn)])
def test_the_flavours_have_the_same_methods(blocking, awaiting):
    assert {name for name in set(dir(blocking)) ^ set(dir(awaiting)) if name[0] != "_"} <= {"close", "aclose"}


def test_a_listing_fetches_pages_only_as_they_are_needed(client):
    made = [client.create_session().id for _ in range(3)][::-1]
    listing = client.list_sessions(page_size=2)
    items = iter(listing)
    assert [next(items).id, next(items).id] == made[:2]
    assert len(client.wire.requests) == 3 + 1
    assert [session.id for session in items] == made[2:]
    assert [session.id for session in listing.page(listing.page().next_cursor).items] == made[2:]


def test_refusals_have_types_and_are_not_retried(sync_client, connect, new_api, api):
    client, key, script = sync_client, unique(), Script(calling("lookup")).text
    busy = client.start(script, model=MODEL, tools=[lookup], session_key="s", idempotency_key=key)
    viewer = connect("sync", key=new_api(api.app, profile="Viewer").key)
    for kind, refused in {
        tk.InvalidRequest: lambda: client.start("hi", model=MODEL, temprature=1),
        tk.IdempotencyConflict: lambda: client.start("other", model=MODEL, idempotency_key=key),
        tk.SessionBusy: lambda: client.start("hi", model=MODEL, session_key="s"),
        tk.NotFound: lambda: connect("sync", key=new_api().key).attach(busy.id).answer(),
        tk.Forbidden: lambda: viewer.cancel_invocation(busy.id),
        tk.Unauthenticated: connect("sync", key="wrong").get_current_identity,
    }.items():
        with pytest.raises(kind) as caught:
            refused()
        assert caught.value.request_id in str(caught.value)
    assert len(client.wire.requests) == 4


def test_an_id_cannot_steer_a_request_to_another_route(sync_client):
    turn = sync_client.start(Script(calling("lookup")).text, model=MODEL, tools=[lookup])
    for hostile in ("..", "x/../.."):
        with pytest.raises(ValueError, match="An ID"):
            sync_client.cancel_pending_input(turn.id, hostile)
    with pytest.raises(tk.InvalidRequest):
        sync_client.cancel_invocation(f"{turn.id}?")
    assert turn.get().ended_at is None


@pytest.mark.parametrize(
    ("url", "key"), [("", "k"), ("http://u:SECRET@127.0.0.1", "k"), (None, ""), (None, "SECRET\nx")]
)
def test_bad_settings_are_named_and_not_quoted(monkeypatch, url, key):
    monkeypatch.setenv("TURNKEEP_URL", "http://127.0.0.1")
    monkeypatch.setenv("TURNKEEP_API_KEY", "valid")
    with pytest.raises(ValueError, match="TURNKEEP_") as caught:
        tk.Client(url, key)
    assert "SECRET" not in str(caught.value)
