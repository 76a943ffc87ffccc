"""The races that the one-statement commit must survive, each played out on real Postgres."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from models import admission, db, feed, keys, leases, lifecycle, schema, store, tables
from models.blocks import Text
from models.change import Change
from models.commit import commit
from models.errors import Conflict, Unavailable
from models.request import turn_request
from models.scope import Scope
from models.spec import parse_spec
from tasks import checkpoints, effects, segment
from tasks.checkpoints import Checkpoints
from tasks.heartbeat import Lease
from tests.support.api import Script, turn_body, unique

SPEC = parse_spec(turn_body()["spec"])


@pytest.fixture
def scope(monkeypatch):
    monkeypatch.setattr(effects, "wake_turn", lambda *_: None)  # these turns are the test's to run
    return Scope("key", keys.app_id(unique(), create=True), "Runtime")


def admit(scope, *arguments, **members):
    return admission.admit(scope, turn_request(turn_body(*arguments, **members)), lambda _: None).turn


def claimed(turn):
    worker = Checkpoints(lease := Lease(turn.id))
    worker.write(lambda change: leases.claim(change, lease.token, SPEC))
    lease.is_claimed = True
    return worker


def say(change):
    change.append("assistant", [Text("hi")])


def test_the_migrations_make_the_declared_schema():
    with schema.engine().connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_plain_turn_is_three_writes_and_two_reads(scope, monkeypatch):
    segment.Segment(Lease(admit(scope).id)).run()  # fills the caches
    statements, run = [], db.Query.all
    monkeypatch.setattr(db.Query, "all", lambda query, **given: statements.append(query) or run(query, **given))
    segment.Segment(Lease(turn_id := admit(scope, Script()).id)).run()
    writes = ["guard" in str(statement._compiled) for statement in statements]
    assert (writes.count(True), writes.count(False)) == (3, 2)
    assert store.load_turn(scope, turn_id).turn.status == "completed"


def test_a_stale_change_writes_nothing(scope):
    turn = admit(scope)
    stale = Change(store.load_turn(scope, turn.id))
    claimed(turn)
    say(stale)
    with pytest.raises(Conflict):
        commit(stale)
    assert len(feed.read_turn(scope, turn.id).messages) == 1


def test_a_superseded_worker_cannot_write_though_the_attempts_match(scope):
    old = claimed(admit(scope, session_key="s"))
    new = claimed(admit(scope, session_key="s", if_active="supersede"))
    old.write(say)
    assert old.turn.attempt == new.turn.attempt and not old.is_ours
    assert store.load_turn(scope, new.turn.id).session.sequence == 2


@pytest.mark.parametrize("landed", [True, False])
def test_a_commit_whose_answer_is_lost_is_stored_once(scope, monkeypatch, landed):
    worker = claimed(admit(scope))

    def drop_connection(change):
        monkeypatch.setattr(checkpoints, "commit", commit)
        if landed:
            commit(change)
        raise Unavailable

    monkeypatch.setattr(checkpoints, "commit", drop_connection)
    worker.write(say)
    assert len(feed.read_turn(scope, worker.turn.id).messages) == 2


def test_a_checkpoint_does_not_undo_a_renewal(scope):
    worker = claimed(admit(scope))
    leases.renew({worker.lease.token: worker.turn.id})
    renewed = store.load_turn(scope, worker.turn.id).turn.lease_expires_at
    worker.write(say)
    assert store.load_turn(scope, worker.turn.id).turn.lease_expires_at == renewed > worker.turn.lease_expires_at


def test_a_heartbeat_neither_waits_for_a_locked_row_nor_fails_for_a_cancelled_one(scope):
    locked, cancelled, plain = workers = [claimed(admit(scope)) for _ in range(3)]
    store.transact(lambda: store.load_turn(scope, cancelled.turn.id), lifecycle.cancel)
    with schema.engine().begin() as other:
        other.execute(tables.invocations.select().filter_by(id=locked.turn.id).with_for_update())
        assert leases.renew({w.lease.token: w.turn.id for w in workers}) == {locked.lease.token, plain.lease.token}


def test_an_admission_that_loses_its_snapshot_stores_it_again(scope, stack, monkeypatch):
    first = admit(scope)

    def erase_then_commit(change):
        monkeypatch.setattr(admission, "commit", commit)
        stack.sql(
            "DELETE FROM sessions WHERE id = %s; DELETE FROM specs WHERE id = %s", first.session_id, first.spec_id
        )
        commit(change)

    monkeypatch.setattr(admission, "commit", erase_then_commit)
    second = admit(scope)
    assert second.spec_id != first.spec_id and store.spec_as_sent(second.spec_id) == turn_body()["spec"]


def test_a_turn_whose_workers_keep_dying_fails_and_frees_its_session(scope, stack):
    turn = admit(scope, session_key="s")
    for _ in range(leases.MAX_STALLS):
        assert claimed(turn).is_ours
        stack.sql("UPDATE invocations SET lease_expires_at = now() WHERE id = %s", turn.id)
        change, _ = store.transact(lambda: store.load_turn(scope, turn.id), lambda change: leases.attend(change, SPEC))
    assert (change.turn.error.code, change.turn.attempt) == ("internal", 5)
    admit(scope, session_key="s")
