"""The calls of turns that the release parked can be claimed."""

import pytest

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


def test_a_call_from_before_the_migration_is_on_offer_to_its_agents_workers(upgrade):
    turn = upgrade.parked["before"]
    assert [call["id"] for call in turn.api.claim(agent_key="claimed")] == turn.pending_calls() != []


def test_a_call_from_after_it_is_on_offer_to_whoever_follows_its_turn(upgrade):
    turn = upgrade.parked["after"]
    assert [call["id"] for call in turn.api.claim(invocation_id=turn.id)] == turn.pending_calls()
