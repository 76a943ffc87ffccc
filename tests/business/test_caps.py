"""A tenant's spend cap."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.business.support import A_DOLLAR, cap, cost, reason, records, set_tenant
from tests.conversations.support import Chat
from tests.support.api import LOOKUP, Script, calling

CAPPED = ("incomplete", "max_estimated_cost")
LOOPING = {"spec": {"limits": {"max_iterations": 20}}, "tenant_key": "acme"}
PAUSE = A_DOLLAR | {"stop": "pause_turn"}


def test_at_its_cap_a_tenant_is_refused_until_the_cap_is_raised(api, admin):
    cap(admin, 1)
    turn = api.run(Script(A_DOLLAR), tenant_key="acme")
    assert turn.ending == ("completed", "end_turn")
    assert reason(api.refused(403, tenant_key="acme")) == "spend_cap_reached"
    api.expect(204, "DELETE", turn.session_path)
    api.refused(403, tenant_key="acme")
    api.run(tenant_key="other")
    for raised in ({"usd": 5, "period": "day"}, None):
        set_tenant(admin, spend_cap=raised)
        assert api.run(tenant_key="acme").output_text == "ok"


def test_a_cap_of_nothing_admits_nothing(api, admin):
    cap(admin, 0)
    api.refused(403, tenant_key="acme")


def test_a_new_period_begins_at_nothing(api, admin, stack):
    turn = api.run(Script(A_DOLLAR), tenant_key=(tenant := api.app))
    records(api)
    stack.sql("UPDATE tenant_days SET day = date_trunc('month', day) - '1 day'::interval WHERE tenant_key = %s", tenant)
    assert cap(admin, 1, "day", tenant)["spent_usd"] == cap(admin, 1, "month", tenant)["spent_usd"] == 0
    turn.then()


def test_a_live_turn_ends_at_its_next_seam_and_keeps_its_work(api, admin):
    cap(admin, 2.5)
    turn = api.run(script := Script(PAUSE), **LOOPING)
    assert (turn.ending, len(script.requests), turn.roles.count("assistant")) == (CAPPED, 3, 3)


def test_tools_are_not_run_for_a_turn_that_cannot_go_on(api, admin):
    cap(admin, 1)
    turn = api.run(Script(calling("lookup", out=100_000)), spec={"tools": [LOOKUP]}, tenant_key="acme")
    assert turn.ending == CAPPED and turn.tool_results[0]["is_error"]


def test_a_new_cap_reaches_turns_that_run_wait_or_are_queued(api, admin):
    running = api.admit(held := Script(PAUSE | {"gate": True}), **LOOPING)
    queued = Chat.of(running).queue(unasked := Script())
    waiting = api.admit(asking := Script(calling("lookup")), spec={"tools": [LOOKUP]}, tenant_key="acme")
    calls = waiting.pending_calls()
    held.wait_for_requests()
    cap(admin, 1)
    held.open_gate()
    assert running.finish().ending == queued.finish().ending == CAPPED
    waiting.answer(*calls)
    assert waiting.finish().ending == CAPPED
    assert [len(script.requests) for script in (held, unasked, asking)] == [1, 0, 1]


def test_a_capped_tenant_cannot_use_a_model_with_no_price(api, admin):
    parked = api.admit(Script(calling("lookup")), provider="local", spec={"tools": [LOOKUP]}, tenant_key="acme")
    calls = parked.pending_calls()
    cap(admin, 100)
    for members in ({"provider": "local"}, {"spec": {"fallback_models": [{"provider": "local", "id": "tiny"}]}}):
        assert reason(api.refused(403, tenant_key="acme", **members)) == "model_has_no_price"
    parked.answer(*calls)
    assert parked.finish().ending == ("failed", "budget_exceeded")


@pytest.mark.infrastructure
def test_only_calls_in_flight_pass_the_cap_of_200_turns_on_two_workers(own_stack):
    stack = own_stack("serve", "worker", "worker2", "beat")
    admin = stack.api
    admin.key = stack.cli("keys", "create", "--app", "app", "--profile", "admin")
    cap(admin, 500)
    script = Script(PAUSE | {"gate": True}, PAUSE)
    with ThreadPoolExecutor(4) as pool:
        turns = list(pool.map(lambda _: admin.admit(script, **LOOPING), range(200)))
    script.wait_for_requests(200)
    script.open_gate()
    assert {turn.finish().ending for turn in turns} == {CAPPED}
    found = records(admin)
    assert len(found) == len(script.requests) and 500 <= cost(found) <= 500 + 200 * max(cost([one]) for one in found)
