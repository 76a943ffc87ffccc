"""Each firing admits one turn, or says why not."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from models.access import api_keys
from tests.business.support import erase, set_tenant
from tests.schedules.support import fire, make_due, now, outcome, put, request
from tests.support.api import Script, Turn
from tests.support.stack import eventually


def turn_of(api, fired):
    read = api.get(f"/v1/invocations/{fired['invocation_id']}")
    return Turn(api, {"invocation_id": read["id"], "session_id": read["session_id"]})


def test_a_single_time_fires_once_however_often_it_is_put_paused_or_resumed(api):
    body = now() | {"request": request(tenant_key="acme", user_key="ann", metadata={"a": "b"})}
    fired = outcome(api, schedule := put(api, **body))
    turn = turn_of(api, fired).finish()
    assert turn.invocation["schedule"] == {"key": "nightly", "fired_at": fired["fired_at"]}
    assert datetime.fromisoformat(fired["fired_at"]) == datetime.fromisoformat(body["at"])
    assert (turn.output_text, turn.invocation["metadata"]) == ("ok", {"a": "b"})
    assert (schedule["status"], schedule["next_at"], schedule["tenant_key"]) == ("finished", None, "acme")
    for paused in (False, True, False):
        assert put(api, **body, paused=paused)["next_at"] is None


def test_missed_firings_become_one_and_the_next_is_skipped_while_its_turn_is_live(api, stack):
    script = Script({"say": "a b", "gate": True})
    schedule = put(api, cron="0 0 1 1 *", request=request(script))
    upcoming, first = schedule["next_at"], fire(api, stack, schedule, ago="5 years")
    assert first["status"] == "admitted" and schedule["next_at"] == upcoming
    second = fire(api, stack, schedule)
    assert (second["status"], second["invocation_id"]) == ("skipped", first["invocation_id"])
    script.open_gate()
    turn_of(api, first).finish()
    assert fire(api, stack, schedule)["status"] == "admitted" and len(api.pages("/v1/invocations")) == 2


def test_a_refusal_is_the_outcome_and_the_schedule_goes_on(api, admin, stack):
    schedule = put(api, request=request(tenant_key="acme"))
    set_tenant(admin, suspended=True)
    assert fire(api, stack, schedule)["error"]["details"] == {"reason": "tenant_suspended"}
    assert schedule["status"] == "active" and not api.pages("/v1/invocations")


def test_a_firing_can_interrupt_its_sessions_turn(api, stack):
    script = Script({"say": "a b", "gate": True})
    live = api.admit(script, session_key="s")
    script.wait_for_requests()
    schedule = put(api, **now(), request=request(session_key="s", if_active="interrupt"))
    eventually(
        lambda: stack.sql("SELECT 1 FROM invocations WHERE id = %s AND progress->>'interrupted' = 'true'", live.id)
    )
    script.open_gate()
    assert turn_of(api, outcome(api, schedule)).finish().session_id == live.session_id


def test_a_schedule_stops_with_its_key_and_another_key_takes_it_over(api, new_api, stack, db):
    owner = new_api(api.app)
    schedule = put(owner)
    api_keys.revoke(db, owner.key)
    read = api.get("/v1/schedules/nightly")
    assert (read["status"], read["next_at"]) == ("stopped", None)
    assert fire(api, stack, schedule)["error"]["code"] == "unauthenticated" and not api.pages("/v1/invocations")
    assert put(api)["status"] == "active"


def test_erasure_takes_the_schedules_of_a_user_and_of_a_tenant(api, admin):
    own = api.run(tenant_key="acme", user_key="ann")
    put(api, "by-session", request=request(session_id=own.session_id))
    for tenant, user in (("acme", "ann"), ("acme", "bob"), ("other", "ann")):
        put(api, user, request=request(tenant_key=tenant, user_key=user))
    erase(admin, tenant_key="acme", user_key="ann")
    assert [(one["tenant_key"], one["schedule_key"]) for one in api.pages("/v1/schedules")] == [
        ("other", "ann"),
        ("acme", "bob"),
    ]
    erase(admin, tenant_key="acme")
    assert [one["tenant_key"] for one in api.pages("/v1/schedules")] == ["other"]


@pytest.mark.parametrize("in_header", [True, False])
def test_a_stored_key_is_used_but_never_read_back_or_stored_plain(api, stack, in_header):
    script, secret = Script(), "scheduled-secret"
    sent = [{"provider": "anthropic", "source": "caller_ephemeral", "credential": {"api_key": secret}}]
    if in_header:
        schedule = put(api, request=request(script), headers={"X-Anthropic-Api-Key": secret})
    else:
        schedule = put(api, request=request(script, provider_credentials=sent))
    for paused in (True, False):
        api.expect(200, "PATCH", "/v1/schedules/nightly", {"paused": paused})
    turn_of(api, fire(api, stack, schedule)).finish()
    assert script.requests[0]["key"] == secret
    assert secret not in str([schedule, api.pages("/v1/schedules"), stack.sql("SELECT t::text FROM schedules t")])


@pytest.mark.infrastructure
def test_two_beats_two_workers_and_sweeps_fire_nothing_twice(own_stack):
    stack = own_stack("serve", "worker", "worker2", "beat", "beat2", TURNKEEP_LEASE_SECONDS="1")
    for number in range(200):
        put(stack.api, f"s{number}")
    with ThreadPoolExecutor() as pool:
        sweeps = [pool.submit(stack.cli, "sweep", own_process=True) for _ in range(2)]
        stack.sql("UPDATE schedules SET next_at = now() + '1.5 s', due_at = now() + '1.5 s'")
        assert all(sweep.result() for sweep in sweeps)
    eventually(lambda: all(one["last_outcome"] for one in stack.api.pages("/v1/schedules")))
    assert sorted(turn["schedule"]["key"] for turn in stack.api.pages("/v1/invocations")) == sorted(
        f"s{number}" for number in range(200)
    )


@pytest.mark.infrastructure
def test_sweep_fires_with_no_beat_and_leaves_to_workers_what_it_has_no_key_for(own_stack):
    stack = own_stack("serve", "worker")
    stack.api.run()
    make_due(stack, schedule := put(stack.api))
    stack.cli("sweep", own_process=True, ANTHROPIC_API_KEY="")
    assert stack.api.get("/v1/schedules/nightly")["last_outcome"] is None
    eventually(lambda: "1 schedules" in stack.cli("sweep", own_process=True))
    fired = outcome(stack.api, schedule)
    assert fired["status"] == "admitted" and datetime.fromisoformat(fired["fired_at"]) < datetime.now(UTC)
