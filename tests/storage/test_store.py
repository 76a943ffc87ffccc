"""The races that the one-statement commit must survive, each played out on real Postgres."""

from contextlib import closing

import psycopg2
import pytest
import sqlalchemy as sa

from models.domain.blocks import Text
from models.domain.spec import parse_spec
from models.errors import Conflict, Unavailable
from models.reads import feed
from models.rules import leases, lifecycle
from models.storage import renewals
from models.storage.commit import Unwritable
from models.storage.connections import wait_cooperatively
from models.storage.database import Database, DatabaseFault
from models.storage.store import SPEC_CACHE_BYTES
from tasks.fitness import Fitness
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.kit import Kit
from tasks.turn.turns import Turns
from tasks.worker.drain import Drain
from tasks.worker.heartbeat import Heartbeat, Lease
from tests.support.api import Script, turn_body, unique

SPEC = parse_spec(turn_body()["spec"])


@pytest.fixture
def claimed(runtime):
    def claim(turn):
        worker = Checkpoints(runtime, lease := Lease(turn.id))
        worker.write(lambda change: leases.claim(change, lease.token, SPEC))
        lease.is_claimed = True
        return worker

    return claim


def say(change):
    change.append("assistant", [Text("hi")])


def change_of(store, turn):
    state = store.load_turn(None, turn.id)
    return store.change(state).of(state.turn)


def test_a_plain_turn_is_three_writes_and_two_reads(runtime, store, admit, statements):
    kit = Kit.of(runtime, Drain())
    turns = Turns(kit, Heartbeat(runtime.settings, runtime.link, kit.contexts.forget), Fitness(runtime))
    turns.run(admit().id, "lane")  # fills the caches
    statements.clear()
    turns.run(turn_id := admit(Script(), tenant_key="acme").id, "lane")
    assert len(statements) == 5
    state = store.load_turn(None, turn_id)
    assert (state.turn.status, state.session.version) == ("completed", 3)  # each write is a version


def test_superseding_writes_both_turns_in_one_statement(store, admit, statements):
    old = admit(session_key="s")
    statements.clear()
    new = admit(session_key="s", if_active="supersede")
    assert len(statements) == 2
    assert [store.load_turn(None, turn.id).turn.status for turn in (old, new)] == ["cancelled", "queued"]


@pytest.mark.parametrize(("record", "column"), [("turn", "model"), ("turn", "metadata"), ("session", "tenant_key")])
def test_a_change_that_cannot_be_written_raises_and_writes_nothing(store, admit, record, column):
    change = change_of(store, turn := admit())
    say(change)
    setattr(getattr(change, record), column, "other")
    with pytest.raises(Unwritable, match=column):
        store.commit(change.whole)
    assert store.load_turn(None, turn.id).session.sequence == 1


def test_only_the_constraints_that_decide_races_are_tried_again(runtime, admit):
    turn, tries = admit(), []

    def end_with_no_reason(change):
        tries.append(change)
        change.move_to("completed")

    with pytest.raises(DatabaseFault, match="CheckViolation"):
        runtime.effects.on_turn(None, turn.id, end_with_no_reason)
    assert len(tries) == 1


def test_a_stale_change_writes_nothing(store, scope, admit, claimed):
    stale = change_of(store, turn := admit())
    claimed(turn)
    say(stale)
    with pytest.raises(Conflict):
        store.commit(stale.whole)
    assert len(feed.read_turn(store.db, scope, turn.id).messages) == 1


def test_a_superseded_worker_cannot_write_though_the_attempts_match(store, admit, claimed):
    old = claimed(admit(session_key="s"))
    new = claimed(admit(session_key="s", if_active="supersede"))
    old.write(say)
    assert old.turn.attempt == new.turn.attempt and not old.is_ours
    assert store.load_turn(None, new.turn.id).session.sequence == 2


@pytest.mark.parametrize("landed", [True, False])
def test_a_commit_whose_answer_is_lost_is_stored_once(store, scope, admit, claimed, monkeypatch, landed):
    worker = claimed(admit())

    def drop_connection(change):
        monkeypatch.undo()
        if landed:
            store.commit(change)
        raise Unavailable

    monkeypatch.setattr(store, "commit", drop_connection)
    worker.write(say)
    assert len(feed.read_turn(store.db, scope, worker.turn.id).messages) == 2


def test_a_checkpoint_does_not_undo_a_renewal(store, admit, claimed):
    worker = claimed(admit())
    renewals.renew(store.db, {worker.lease.token: worker.turn.id}, store.lease)
    renewed = store.load_turn(None, worker.turn.id).turn.lease_expires_at
    worker.write(say)
    assert store.load_turn(None, worker.turn.id).turn.lease_expires_at == renewed > worker.turn.lease_expires_at


def test_a_heartbeat_neither_waits_for_a_locked_row_nor_fails_for_a_cancelled_one(runtime, stack, admit, claimed):
    locked, cancelled, plain = workers = [claimed(admit()) for _ in range(3)]
    runtime.effects.on_turn(None, cancelled.turn.id, lifecycle.cancel)
    with closing(psycopg2.connect(stack.postgres.url)) as other:
        other.cursor().execute("SELECT 1 FROM invocations WHERE id = %s FOR UPDATE", [locked.turn.id])
        held = {worker.lease.token: worker.turn.id for worker in workers}
        assert renewals.renew(runtime.db, held, runtime.store.lease) == {locked.lease.token, plain.lease.token}


def test_an_admission_that_loses_its_snapshot_stores_it_again(store, stack, admit, monkeypatch):
    first = admit()

    def erase_then_commit(change):
        monkeypatch.undo()
        stack.sql("DELETE FROM sessions WHERE id = %s", first.session_id)
        stack.sql("DELETE FROM specs WHERE id = %s", first.spec_id)
        store.commit(change)

    monkeypatch.setattr(store, "commit", erase_then_commit)
    second = admit()
    assert second.spec_id != first.spec_id and store.spec_as_sent(second.spec_id) == turn_body()["spec"]


def test_a_turn_whose_workers_keep_dying_fails_and_frees_its_session(runtime, store, stack, admit, claimed):
    turn = admit(session_key="s")
    for _ in range(leases.MAX_STALLS):
        assert claimed(turn).is_ours
        stack.sql("UPDATE invocations SET lease_expires_at = now() WHERE id = %s", turn.id)
        runtime.effects.on_turn(None, turn.id, lambda change: leases.attend(change, SPEC))
    failed = store.load_turn(None, turn.id).turn
    assert (failed.error.code, failed.attempt) == ("internal", 5)
    admit(session_key="s")


def test_a_connection_that_is_not_ours_works_beside_the_wait_callback(stack):
    psycopg2.extensions.set_wait_callback(wait_cooperatively)
    try:
        assert stack.sql("SELECT 1 FROM pg_sleep(0.01)") == [(1,)]
    finally:
        psycopg2.extensions.set_wait_callback(None)


@pytest.mark.parametrize("may", [True, False])
def test_a_statement_that_fails_is_kept_out_of_postgres_log_by_any_role_that_may_ask(stack, may):
    role, words = f"role_{unique()}", unique()
    stack.sql(f"CREATE ROLE {role} LOGIN PASSWORD %s", stack.postgres.password)
    if may:
        stack.sql(f"GRANT SET ON PARAMETER log_min_error_statement, log_error_verbosity TO {role}")
    db = Database(stack.postgres.url.replace("//turnkeep:", f"//{role}:"), 1)
    with pytest.raises(DatabaseFault, match="division by zero"):
        db.execute(sa.select(sa.literal(words), sa.literal_column("1 / 0")))
    db.stop()
    assert (words not in stack.log("postgres").read_text()) == may


def test_a_spec_that_is_too_large_to_cache_beside_others_is_still_given(store):
    store.keep_spec("spec_large", as_sent := {"instructions": "x" * (SPEC_CACHE_BYTES // 3)}, SPEC)
    assert store.spec_as_sent("spec_large") is as_sent
