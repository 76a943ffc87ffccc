"""Turns that share a key back off together, and hold no slot meanwhile."""

import json
from types import SimpleNamespace

import pytest

from models.domain.turns import Failure
from tasks.turn import brakes
from tasks.turn.brakes import Brake
from tests.support import misbehaviour
from tests.support.api import Script
from tests.support.stack import eventually

THROTTLED = Failure("provider_error", "Throttled.")


def engaged(retry_after=0):
    brake = Brake(first_pause=1)
    for turn_id in "abc":
        brake.note(turn_id, THROTTLED, retry_after)
    return brake


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(brakes, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


def tries_at(brake, clock, seconds):
    """When a hundred turns that ask every second are let through."""
    taken = []
    for clock.seconds in range(seconds):
        taken += [clock.seconds for _ in range(100) if brake.take_a_try()]
    return taken


def test_one_turn_that_keeps_failing_holds_up_no_other():
    brake = Brake(first_pause=1)
    for _ in range(10):
        brake.note("a", THROTTLED, 60)
    assert brake.take_a_try() and brake.take_a_try()


def test_one_turn_at_a_time_tries_until_the_provider_answers(clock):
    brake = engaged()
    assert tries_at(brake, clock, 16) == [1, 3, 7, 11, 15]
    brake.release()
    assert brake.take_a_try() and brake.take_a_try()


def test_a_wait_that_the_provider_states_holds_for_every_turn(clock):
    assert tries_at(engaged(retry_after=30), clock, 31) == [30]


@pytest.mark.infrastructure
def test_a_throttled_key_is_left_alone_and_others_take_its_slots(own_stack):
    api = own_stack("serve", "worker", TURNKEEP_WORKER_TURNS="4", TURNKEEP_PROVIDER_PATIENCE_SECONDS="60").api
    refused = [Script({"say": "ok", "fail": [misbehaviour.throttled(seconds=4)]}) for _ in range(3)]
    turns = [api.admit(script) for script in refused]
    for script in refused:
        script.wait_for_requests()
    later = [Script() for _ in range(6)]
    turns += [api.admit(script) for script in later]
    eventually(lambda: all(turn.get()["status"] == "running" for turn in turns))
    assert api.run(headers={"X-Anthropic-Api-Key": "another"}).output_text == "ok"
    assert [script.requests for script in later] == [[]] * 6
    assert {turn.finish().output_text for turn in turns} == {"ok"}


@pytest.mark.infrastructure
def test_turns_that_never_got_a_try_fail_as_the_others_did(own_stack):
    api = own_stack("serve", "worker", TURNKEEP_PROVIDER_BACKOFF_SECONDS="0.2").api
    api.run()
    scripts = [Script({"fail": [503] * 99}) for _ in range(30)]
    failures = {json.dumps(turn.finish().invocation["error"]["details"]) for turn in list(map(api.admit, scripts))}
    assert failures == {'{"provider_failure_class": "upstream_unavailable"}'}
    assert min(len(script.requests) for script in scripts) == 0
