import pytest

from tests.support.api import Script
from tests.upgrade.keys import APP_KEY, ASKING_FOR, TENANT, TENANT_KEY

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


def test_api_keys_keep_their_bounds(upgrade):
    keys = upgrade.keys
    assert upgrade.user.get(keys.tenant_bound.run().session_path)["tenant_key"] == TENANT
    keys.tenant_bound.refused(403, tenant_key="another")
    keys.viewer.refused(403)
    keys.revoked.refused(401)


@pytest.mark.parametrize("key", [APP_KEY, TENANT_KEY])
def test_a_new_turn_gets_a_stored_provider_key(upgrade, key):
    upgrade.user.run(script := Script(), **ASKING_FOR[key])
    assert [request["key"] for request in script.requests] == [key]


@pytest.mark.parametrize("key", ASKING_FOR)
def test_a_live_turn_keeps_its_provider_key(upgrade, key):
    stored = upgrade.stored[f"waiting_with-{key}"]
    assert stored.finished.ending == stored.ending
    assert [request["key"] for request in stored.script.requests] == [key]


def test_every_admission_replays_as_the_same_turn(upgrade):
    for body, headers, turn in upgrade.user.admissions:
        ack = upgrade.user.expect(202, "POST", "/v1/invocations", body, headers=headers)
        assert (ack["invocation_id"], ack["deduplicated"]) == (turn.id, True)


def test_a_changed_replay_is_still_a_conflict(upgrade):
    for body, headers, _ in upgrade.user.admissions:
        refusal = upgrade.user.expect(409, "POST", "/v1/invocations", body | {"input": "changed"}, headers=headers)
        assert refusal["details"]["conflicting_paths"] == ["/input"]


@pytest.mark.parametrize("name", ["drained_nudge", "waiting_with_a_pending_nudge"])
def test_a_nudge_replays_as_the_same_nudge(upgrade, name):
    assert upgrade.stored[name].turn.nudge("Hurry.", idempotency_key="nudge")["deduped"]


def test_a_tool_result_replays_as_the_same_result(upgrade):
    turn = upgrade.stored["drained_nudge"].turn
    assert turn.answer(turn.tool_results[0]["tool_use_id"])["results"][0]["deduplicated"]
