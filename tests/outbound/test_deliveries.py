import hmac
import json

import pytest

from models.access import crypto, signing_keys
from tests.support.api import LOOKUP, Script, calling
from tests.support.contract import SHARED, needs_shared
from tests.support.peers import hang, reply
from tests.support.stack import eventually

DONE = {"say": "done"}


def callback(target):
    return LOOKUP | {"name": "charge", "mode": "callback", "callback": {"url": target.url}}


def is_signed(received, secret):
    headers = received.headers
    signed = f"v1.{headers['X-Nvoken-Delivery-Id']}.{headers['X-Nvoken-Timestamp']}.".encode() + received.raw
    return headers["X-Nvoken-Signature"] == "sha256=" + hmac.new(secret.encode(), signed, "sha256").hexdigest()


def hurry(stack, turn):
    """Brings the next retry forward."""
    stack.sql(
        "UPDATE deliveries SET ready_at = now(), due_at = now() WHERE invocation_id = %s"
        " AND due_at IS NOT NULL AND last_error IS NOT NULL AND ready_at < now() + '9 s'",
        turn.id,
    )


@needs_shared
def test_the_signing_vector():
    vector = json.loads((SHARED / "vectors/callback-signing-v1.json").read_text())
    expected = {name.lower(): value for name, value in vector["headers"].items() if name != "Idempotency-Key"}
    key = signing_keys.SigningKey(expected["x-nvoken-signing-key-id"], 1, crypto.encrypt(vector["key"]))
    headers = signing_keys.signature_headers(
        key, expected["x-nvoken-delivery-id"], vector["now"], vector["body"].encode()
    )
    assert {name.lower(): value for name, value in headers.items()} == expected


def test_an_app_without_a_signing_key_is_told_the_command(api, endpoint):
    for members in ({"notify": {"url": endpoint().url}}, {"spec": {"tools": [callback(endpoint())]}}):
        assert "turnkeep signing-keys create" in api.refused(400, **members)["message"]


def test_a_callback_is_signed_and_mixes_with_a_host_tool(api, endpoint, signing_secret):
    target = endpoint(reply({"content": {"paid": True}}))
    turn = api.admit(
        Script(calling("charge", "lookup"), DONE), spec={"tools": [callback(target), LOOKUP]}, tenant_key="acme"
    )
    [received], [host_call] = target.wait_for(), turn.pending_calls()
    call_id = received.headers["Idempotency-Key"]
    assert is_signed(received, signing_secret) and "tool-callback+json" in received.headers["Content-Type"]
    about = {"tool_call_id": call_id, "invocation_id": turn.id, "session_id": turn.session_id, "tool_name": "charge"}
    envelope = {
        "schema_version": 1,
        "delivery_id": received.headers["X-Nvoken-Delivery-Id"],
        "agent_key": "agent",
        "tenant_key": "acme",
    }
    assert received.body == {"nvoken": envelope | about, "input": {"id": "o-0"}}
    turn.answer(call_id, status=404)
    turn.answer(host_call)
    assert {block["tool_use_id"]: block["content"] for block in turn.finish().tool_results} == {
        call_id: {"paid": True},
        host_call: "shipped",
    }


def test_a_callback_gets_five_attempts_under_one_key(api, stack, endpoint, signing_secret):
    target = endpoint(reply(status=503))
    turn = api.admit(Script(calling("charge"), DONE), spec={"tools": [callback(target)]})
    eventually(lambda: hurry(stack, turn) or len(target.received) == 5)
    assert [block["content"] for block in turn.finish().tool_results] == [{"code": "callback_delivery_failed"}]
    assert (len(target.received), len({received.headers["Idempotency-Key"] for received in target.received})) == (5, 1)


@pytest.mark.parametrize(
    "responder",
    [
        reply(status=400),
        reply(status=307, headers={"Location": "/"}),
        reply(b"<html>"),
        reply({}),
        reply({"content": "x" * 262_144}),
    ],
)
def test_a_reply_that_will_not_improve_is_not_retried(api, endpoint, signing_secret, responder):
    target = endpoint(responder)
    turn = api.run(Script(calling("charge"), DONE), spec={"tools": [callback(target)]})
    assert (turn.tool_results[0]["content"]["code"], len(target.received)) == ("callback_delivery_failed", 1)


def test_a_cancelled_turn_calls_back_no_more(api, stack, endpoint, signing_secret):
    target = endpoint(reply(status=503))
    turn = api.admit(Script(calling("charge")), spec={"tools": [callback(target)]})
    target.wait_for()
    turn.post("cancel")
    seen = len(target.received)
    eventually(lambda: not stack.sql("SELECT 1 FROM deliveries WHERE invocation_id = %s", turn.id))
    assert len(target.received) == seen


def test_notifications_keep_their_order_through_a_retry(api, endpoint, signing_secret):
    target = endpoint(reply(status=500), reply())
    turn = api.admit(Script(calling("lookup"), DONE), spec={"tools": [LOOKUP]}, notify={"url": target.url})
    turn.answer(*(calls := turn.pending_calls()))
    failed, waiting, settled = target.wait_for(3)
    assert failed.raw == waiting.raw and is_signed(settled, signing_secret)
    assert waiting.body["invocation"] == {"status": "waiting", "waiting_tool_call_ids": calls}
    assert settled.body["invocation"] == {"status": "completed", "stop_reason": "end_turn"}
    about = settled.body["nvoken"]
    assert (about["event"], about["sequence"], about["tenant_key"]) == ("invocation.settled", 2, None)
    assert settled.headers["Idempotency-Key"] == about["delivery_id"]


def test_a_wait_for_callbacks_alone_and_unchosen_events_are_not_notified(api, endpoint, signing_secret):
    target, tool = endpoint(), callback(endpoint(reply({"content": None})))
    api.run(notify={"url": target.url, "events": ["invocation.waiting"]})
    api.run(Script(calling("charge"), {"fail": [400]}), spec={"tools": [tool]}, notify={"url": target.url})
    assert [one.body["invocation"] for one in target.wait_for()] == [
        {"status": "failed", "failure_code": "provider_error"}
    ]


def test_a_dead_endpoint_delays_nobody(api, endpoint, signing_secret):
    dead, live = endpoint(hang), endpoint()
    stuck = [api.admit(notify={"url": dead.url}) for _ in range(20)]
    dead.wait_for(20, seconds=9)  # all at once, before the first times out
    api.run(notify={"url": live.url})
    live.wait_for(seconds=5)
    for turn in stuck:
        api.expect(204, "DELETE", turn.session_path)


def test_an_operator_resends_a_failed_notification_under_the_newest_key(api, stack, endpoint, signing_secret):
    target = endpoint(reply(status=410), reply())
    api.run(notify={"url": target.url})
    delivery_id = target.wait_for()[0].headers["X-Nvoken-Delivery-Id"]
    assert "410" in eventually(lambda: stack.cli("deliveries", "list", "--app", api.app))
    rotated = stack.cli("signing-keys", "create", "--app", api.app)
    stack.cli("deliveries", "retry", delivery_id)
    again = target.wait_for(2)[1]
    assert is_signed(again, rotated) and again.headers["X-Nvoken-Signing-Key-Version"] == "2"
    assert rotated not in stack.dump()
