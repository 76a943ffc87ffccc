"""Tool workers' claims and leases."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import LOOKUP, Script, calling, until
from tests.support.stack import eventually


def parked(api, *names, tool=None, **members):
    tools = [LOOKUP | (tool or {}), LOOKUP | {"name": "other"}]
    turn = api.admit(Script(calling(*names or ["lookup"]), {"say": "done"}), spec={"tools": tools}, **members)
    turn.wait_for("waiting")
    return turn


def ids(calls):
    return [call["id"] for call in calls]


@pytest.fixture
def lapse(stack):
    return lambda call: stack.sql("UPDATE host_calls SET lease_expires_at = now() WHERE id = %s", call["id"])


def test_calls_come_oldest_first_with_their_turns_facts_and_to_one_caller(api):
    first = parked(api, "lookup", "other", "lookup", tenant_key="t", user_key="u", metadata={"a": "b"})
    second, _ = parked(api), parked(api, agent_key="another")
    claimed = api.claim("other", "lookup", limit=2)
    assert ids(claimed) == first.pending_calls()[:2]
    assert claimed[0] | {"lease_expires_at": None} == {
        "id": first.pending_calls()[0],
        "name": "lookup",
        "input": {"id": "o-0"},
        "invocation_id": first.id,
        "session_id": first.session_id,
        "tenant_key": "t",
        "user_key": "u",
        "metadata": {"a": "b"},
        "attempt": 1,
        "lease_expires_at": None,
    }
    assert ids(api.claim(invocation_id=second.id)) == second.pending_calls()
    assert ids(api.claim()) == first.pending_calls()[2:] and api.claim("lookup", "other") == []


def test_racing_workers_get_each_call_once(api):
    with ThreadPoolExecutor(12) as pool:
        claims = [pool.submit(api.claim, limit=1, wait_seconds=25) for _ in range(12)]
        turns = [parked(api, "lookup", "lookup", "lookup") for _ in range(4)]
    claimed = [call["id"] for claim in claims for call in claim.result()]
    assert sorted(claimed) == sorted(call for turn in turns for call in turn.pending_calls())


def test_a_key_claims_only_within_its_scope(api, new_api):
    mine, theirs = parked(api, tenant_key="a"), parked(api, tenant_key="b")
    assert new_api().claim() == new_api(api.app, tenant_key="c").claim() == []
    assert ids(new_api(api.app, session_id=theirs.session_id).claim()) == theirs.pending_calls()
    assert ids(new_api(api.app, tenant_key="a").claim()) == mine.pending_calls()


def test_a_lease_can_be_kept_until_it_is_lost_or_the_call_is_closed(api, lapse):
    turn = parked(api)
    [first] = api.claim()
    assert api.extend(first)["lease_expires_at"] > first["lease_expires_at"]
    lapse(first)
    assert api.extend(first, 409)["details"]["reason"] == "lease_lost"
    [second] = api.claim()
    assert (second["id"], second["attempt"]) == (first["id"], 2) and api.extend(first, 409) and api.extend(second)
    turn.post("cancel")
    assert api.extend(second, 409)["details"]["reason"] == "call_closed"
    lapse(second)
    assert api.claim() == [] and api.extend({"id": turn.id.replace("invk", "tcal"), "attempt": 1}, 404)


def test_a_lapsed_call_goes_to_a_waiting_worker_and_followers_hear_of_it(api):
    turn = parked(api)
    frames = turn.frames()
    until(frames, "invocation.update")
    [first] = api.claim(lease_seconds=1)
    assert until(frames, "invocation.update")[-1].data["invocation"]["pending_tool_calls"][0]["id"] == first["id"]
    assert api.claim(wait_seconds=20)[0]["attempt"] == 2
    turn.answer(content="from the first, late")
    assert turn.finish().output_text == "done"


@pytest.mark.parametrize(("tool", "attempts"), [({}, 3), ({"max_attempts": 1}, 1)])
def test_after_its_last_lease_the_model_is_told_that_the_outcome_is_unknown(api, lapse, tool, attempts):
    turn = parked(api, tool=tool)
    for attempt in range(1, attempts + 1):
        [call] = api.claim()
        assert call["attempt"] == attempt
        lapse(call)
    assert api.claim() == [] and turn.finish().tool_results[0]["content"]["code"] == "outcome_unknown"
    turn.answer(call["id"], status=409)


def test_a_claim_whose_reply_was_lost_can_be_retried(api):
    parked(api, tool={"max_attempts": 1})
    [first], [again] = api.claim(idempotency_key="k"), api.claim(idempotency_key="k")
    assert (again["id"], again["attempt"]) == (first["id"], 1) and api.claim(idempotency_key="other") == []


def test_a_worker_that_died_while_waiting_is_given_nothing(api, stack):
    body = json.dumps({"names": ["lookup"], "agent_key": "agent", "wait_seconds": 30})
    head = (
        f"Host: x\r\nAuthorization: Bearer {api.key}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection(("127.0.0.1", stack.ports["serve"])) as dead:
        dead.sendall(f"POST /v1/tool-calls/claim HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        assert api.claim(wait_seconds=0.1) == []  # which the server took later
    with ThreadPoolExecutor() as pool:
        living = pool.submit(api.claim, wait_seconds=25)
        parked(api)
    assert living.result()[0]["attempt"] == 1


def test_a_waiting_claim_finds_a_call_that_it_was_not_told_of(api, stack):
    turn = parked(api)
    stack.sql("UPDATE host_calls SET is_open = false WHERE invocation_id = %s", turn.id)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.claim, wait_seconds=25)
        eventually(lambda: api.claim(wait_seconds=0.1) == [])
        stack.sql("UPDATE host_calls SET is_open = true WHERE invocation_id = %s", turn.id)
    assert ids(waiting.result()) == turn.pending_calls()


@pytest.mark.parametrize(
    "members", [{"agent_key": "a", "invocation_id": "x"}, {"wait_seconds": 31}, {"limit": 0}, {"lease_seconds": 1.5}]
)
def test_a_bad_claim_is_refused(api, members):
    assert api.claim(status=400, **members)["code"] == "invalid_request"
