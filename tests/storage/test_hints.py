"""What a process is told of a new turn in place of a read. None of it may outlast the truth."""

import time
from datetime import timedelta

import pytest
from msgspec import structs

from app.schemas.invocations import CreateInvocation
from app.streams.admitted import JustAdmitted
from models.admission.admit import Admissions
from models.codec import encode
from models.domain.spec import parse_spec
from models.reads import feed
from models.rules import leases, lifecycle
from tasks.bus import handovers
from tasks.bus.signals import Notice
from tasks.turn.checkpoints import Checkpoints
from tasks.worker.heartbeat import Lease
from tests.support.api import turn_body


@pytest.fixture
def admitted(runtime, scope):
    def change(**members):
        request = CreateInvocation().load(turn_body(**members))
        return Admissions(runtime.store, runtime.settings).admit(scope, request, lambda _: None).change

    return change


@pytest.fixture
def handed_over(runtime):
    def start(change, later=timedelta()):
        heard = handovers.Handovers()
        asked_at = time.monotonic()
        heard.set_clock(change.whole.now + later, asked_at)
        heard.keep(handovers.of(change.whole, change.turn))
        return heard.take(change.turn.id)

    return start


def test_a_handover_is_what_a_load_would_find(store, admitted, handed_over):
    change = admitted(session_key="s", tenant_key="acme", metadata={"a": "b"})
    loaded = store.load_for_worker(change.turn.id)
    assert encode(structs.replace(handed_over(change), now=loaded.now)) == encode(loaded)


def test_an_old_handover_is_not_used(admitted, handed_over):
    assert handed_over(admitted(), later=2 * handovers.FRESH) is None


@pytest.mark.parametrize(
    "members",
    [
        {
            "provider_credentials": [
                {"provider": "anthropic", "source": "caller_ephemeral", "credential": {"api_key": "sk-own"}}
            ]
        },
        {"input": "x" * handovers.MAX_BYTES},
    ],
)
def test_secrets_and_long_inputs_stay_out_of_redis(admitted, members):
    change = admitted(**members)
    assert handovers.of(change.whole, change.turn) is None


def test_a_turn_cancelled_since_its_handover_is_not_claimed(runtime, store, admitted, handed_over):
    change = admitted()
    start, lease = handed_over(change), Lease(change.turn.id)
    runtime.effects.on_turn(None, change.turn.id, lifecycle.cancel)
    worker = Checkpoints(runtime, lease, start)
    worker.write(lambda change: leases.claim(change, lease.token, parse_spec(turn_body()["spec"])))
    assert (worker.is_ours, store.load_turn(None, change.turn.id).turn.status) == (False, "cancelled")


@pytest.mark.parametrize(("key", "steps_on", "is_given"), [("key", 0, True), ("other", 0, False), ("key", 1, False)])
def test_a_stream_skips_its_read_only_for_the_same_key_and_state(scope, admitted, key, steps_on, is_given):
    found, kept = feed.as_admitted(admitted()), JustAdmitted()
    kept.keep(scope, found)
    kept.note(Notice(found.session.id, found.session.position.steps + steps_on))
    assert (kept.take(structs.replace(scope, id=key), found.turn.id) is found) == is_given
