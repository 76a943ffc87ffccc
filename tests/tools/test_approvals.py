"""Calls that wait for a person."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.outbound.test_deliveries import callback
from tests.outbound.test_mcp import using
from tests.support.api import LOOKUP, Script, calling, unique, until
from tests.support.mcp_server import CALLS, mcp_server
from tests.support.peers import reply

GUARD, DONE = {"approval": "required"}, {"say": "done"}
PAY = LOOKUP | {"name": "pay"} | GUARD


@pytest.fixture(scope="module")
def server(authority):
    with mcp_server(authority.issue_cert("localhost"), json_response=True) as url:
        yield {"name": "s", "url": url}


def paying(api, *names, **members):
    return api.admit(Script(calling(*names or ["pay"]), DONE), spec={"tools": [PAY, LOOKUP]}, **members)


def test_nothing_may_run_a_host_call_until_it_is_approved(api):
    turn = paying(api)
    [call], frames = turn.pending_approvals(), turn.frames()
    waiting = until(frames, "invocation.update")[-1].data["invocation"]
    assert waiting["pending_approvals"] == [{"id": call, "name": "pay", "input": {"id": "o-0"}}]
    assert "pending_tool_calls" not in waiting and api.claim("pay") == []
    assert api.get(turn.session_path)["pending_approvals"] == waiting["pending_approvals"]
    assert turn.answer(call, status=409)["details"]["reason"] == "approval_pending"
    assert turn.decide(reason="Within policy.", decided_by="kim")["pending_approvals"] == []
    assert until(frames, "invocation.update")[-1].data["invocation"]["pending_tool_calls"][0]["id"] == call
    assert api.claim("pay")[0]["id"] == call
    turn.answer()
    [record] = turn.finish().invocation["approvals"]
    key_id = api.get("/v1/identity")["authentication"]["credential_id"]
    assert waiting["updated_at"] < record.pop("decided_at") < turn.invocation["ended_at"]
    assert record == {
        "tool_call_id": call,
        "name": "pay",
        "approved": True,
        "reason": "Within policy.",
        "decided_by": "kim",
        "key_id": key_id,
    }


def test_the_model_is_told_why_a_call_was_denied_and_no_later_note_says_that_it_ran(api):
    turn = paying(api)
    turn.decide(approved=False, reason="Too much.")
    [result] = turn.finish().tool_results
    assert result["is_error"] and result["content"]["code"] == "approval_denied"
    assert "Too much." in result["content"]["message"] and turn.output_text == "done"
    api.run(script := Script(), replaces=turn.id)
    assert "system-reminder" not in json.dumps(script.bodies)


def test_the_first_decision_wins_and_a_batch_is_whole(api):
    turn = paying(api, "pay", "pay", "lookup")
    (first, second), [unguarded] = turn.pending_approvals(), turn.pending_calls()

    def decide(approved):
        body = {"decisions": [{"tool_call_id": first, "approved": approved}]}
        return api.send("POST", f"{turn.path}/approvals", body).status_code

    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(decide, [True, False] * 2))
    [record] = turn.get()["approvals"]
    assert statuses == ([202, 409] if record["approved"] else [409, 202]) * 2
    turn.decide(second, first, approved=not record["approved"], status=409)
    turn.decide(second, unguarded, status=404)
    turn.decide(second, second, status=400)
    assert turn.pending_approvals() == [second]
    turn.post("interrupt")
    assert turn.decide(first, approved=record["approved"])["decisions"][0]["deduplicated"]
    assert turn.decide(second, status=409)["code"] == "invocation_not_waiting"
    [left] = (one["content"]["message"] for one in turn.finish().tool_results if one["tool_use_id"] == second)
    assert left == "The turn ended before this call ran."


def test_a_notification_asks_and_a_callback_is_sent_only_once_approved(api, signing_secret, endpoint):
    charged, notified = endpoint(reply({"content": "paid"})), endpoint(reply())
    script, spec = Script(calling("charge", "charge"), DONE), {"tools": [callback(charged) | GUARD]}
    turn = api.admit(script, spec=spec, notify={"url": notified.url})
    approved, denied = turn.pending_approvals()
    assert notified.wait_for()[0].body["invocation"] == {
        "status": "waiting",
        "waiting_approval_ids": [approved, denied],
    }
    assert not charged.received
    turn.decide(denied, approved=False)
    turn.decide(approved)
    assert turn.finish().tool_results[1]["content"] == "paid"
    assert [one.body["nvoken"]["tool_call_id"] for one in charged.received] == [approved]


def test_fetch_waits_too(api, endpoint):
    page, tools = (
        endpoint(reply(b"words", headers={"Content-Type": "text/plain"})),
        [{"name": "nvoken_fetch", "mode": "builtin"} | GUARD],
    )
    turn = api.admit(
        Script({"tools": [{"name": "nvoken_fetch", "input": {"url": page.url}}]}, DONE), spec={"tools": tools}
    )
    assert turn.pending_approvals() and not page.received
    turn.decide()
    assert "words" in turn.finish().tool_results[0]["content"]


@pytest.mark.parametrize(("approval", "guarded"), [("required", 2), (["meet"], 1)])
def test_an_mcp_call_runs_once_when_it_is_approved(api, server, approval, guarded):
    spec, tag = {"mcp_servers": [server | {"approval": approval}]}, unique()
    turn = api.admit(Script(using("meet", "look", tag=tag), DONE), spec=spec)
    assert len(turn.pending_approvals()) == guarded == 2 - len(CALLS[tag])
    turn.decide()
    assert [result.get("is_error") for result in turn.finish().tool_results] == [None, None] and len(CALLS[tag]) == 2


def test_results_and_decisions_are_taken_while_an_approved_call_runs(api, server):
    tag = unique()
    step = {"tools": [*using("meet", "meet", tag=tag, company=2)["tools"][:1], *calling("lookup", "pay")["tools"]]}
    turn = api.admit(Script(step, DONE), spec={"mcp_servers": [server | GUARD], "tools": [LOOKUP, PAY]})
    (meet, pay), [lookup] = turn.pending_approvals(), turn.pending_calls()
    turn.decide(meet)
    turn.wait_for("running")
    turn.answer(lookup)
    turn.decide(pay)
    CALLS[tag].append("company")
    assert turn.pending_calls() == [pay]
    turn.answer()
    assert [result.get("is_error") for result in turn.finish().tool_results] == [None] * 3


def test_a_misspelt_tool_in_a_servers_list_fails_the_turn(api, server):
    turn = api.run(spec={"mcp_servers": [server | {"approval": ["Meet"]}]})
    assert turn.ending == ("failed", "mcp_discovery_failed") and "Meet" in turn.invocation["error"]["message"]


def test_an_approver_sees_no_input_that_breaks_its_schema(api, server):
    turn = api.run(Script(using("add", b=1), DONE), spec={"mcp_servers": [server | GUARD]})
    assert turn.tool_results[0]["content"]["code"] == "invalid_arguments"


def test_a_turn_may_wait_for_weeks(api):
    assert api.admit(spec={"limits": {"waiting_timeout_seconds": 30 * 86400}})
    api.refused(400, spec={"limits": {"waiting_timeout_seconds": 30 * 86400 + 1}})
