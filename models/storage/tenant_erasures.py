"""Erasing a tenant or a user, in steps that can each be repeated."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from models.domain.sessions import DEFAULT_TENANT
from models.domain.tenants import Erasure
from models.errors import not_found
from models.ids import new_id
from models.storage import erasure as session_erasure
from models.storage import ledger
from models.storage.database import Database
from models.storage.erasure import Erased
from models.storage.queries import NOW, Id, Query
from models.storage.tables import (
    api_keys,
    client_tokens,
    erasures,
    guests,
    invocations,
    provider_keys,
    schedules,
    sessions,
    tenants,
)

SESSIONS_A_STEP, MESSAGES_A_STEP = 100, 20_000

_row = erasures.c
_is_pending = _row.completed_at.is_(None)


def covers(app_id: Any, tenant_key: Any, *user_keys: Any) -> sa.Exists:
    is_theirs = _row.user_key.is_(None) | _row.user_key.in_(user_keys)
    return sa.exists().where(_row.app_id == app_id, _row.tenant_key == tenant_key, _is_pending, is_theirs)


def begin(db: Database, app_id: str, tenant_key: str, user_key: str | None) -> str:
    """Under the lock that the trigger on new Sessions shares."""
    row = {"id": new_id("ersr"), "app_id": app_id, "tenant_key": tenant_key, "user_key": user_key}
    with db.transaction():
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(app_id), sa.func.hashtext(tenant_key))))
        db.execute(erasures.insert().values(**row, sessions_erased=0, shared_session_ids=[], due_at=NOW))
    return str(row["id"])


def read(db: Database, app_id: str, erasure_id: str) -> Erasure:
    if not (found := db.first(Query(sa.select(erasures).filter_by(app_id=app_id, id=erasure_id), Erasure))):
        raise not_found("erasure")
    return found


def take_next(db: Database, hold: timedelta) -> Erasure | None:
    """The one that has waited longest for a step. Should that step be lost, it comes due again."""
    due = sa.select(_row.id).where(_is_pending, _row.due_at <= NOW).order_by(_row.due_at).limit(1)
    taken = erasures.update().where(_row.id == due.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
    return db.first(Query(taken.values(due_at=NOW + hold).returning(erasures), Erasure))


def take_step(db: Database, erasure: Erasure) -> list[Erased]:
    itself = erasures.update().filter_by(id=erasure.id).where(_is_pending)
    if ids := _next_sessions(db, erasure):
        with db.transaction():
            erased = session_erasure.erase_all(db, sessions.c.id.in_(ids))
            is_bound_to_one = api_keys.c.session_id.in_([session.id for session in erased])
            db.execute(api_keys.delete().where(api_keys.c.app_id == erasure.app_id, is_bound_to_one))
            db.execute(itself.values(sessions_erased=_row.sessions_erased + len(erased), due_at=NOW))
        return erased
    if _forget_guest(db, erasure) or not ledger.forget_users(db, erasure.app_id, erasure.tenant_key, erasure.user_key):
        db.execute(itself.values(due_at=NOW))
        return []
    with db.transaction():
        for table in (client_tokens, schedules):
            db.execute(table.delete().where(*_theirs(table, erasure)))
        if not erasure.user_key and erasure.tenant_key != DEFAULT_TENANT:  # whose keys are the App's own
            for table in (api_keys, provider_keys, tenants):
                db.execute(table.delete().where(*_theirs(table, erasure)))
        db.execute(itself.values(user_key=None, due_at=None, completed_at=NOW))
    return []


def _theirs(table: sa.Table, erasure: Erasure) -> list[Any]:
    of_user = [table.c.user_key == erasure.user_key] if erasure.user_key else []
    return [table.c.app_id == erasure.app_id, table.c.tenant_key == erasure.tenant_key, *of_user]


def _next_sessions(db: Database, erasure: Erasure) -> list[str]:
    some = sa.select(*sessions.c["id", "sequence"]).where(*_theirs(sessions, erasure)).limit(SESSIONS_A_STEP).subquery()
    earlier = sa.func.coalesce(sa.func.sum(some.c.sequence).over(rows=(None, -1)), 0).label("earlier")
    weighed = sa.select(some.c.id, earlier).subquery()
    return [row.id for row in db.all(Query(sa.select(weighed.c.id).where(weighed.c.earlier < MESSAGES_A_STEP), Id))]


def _forget_guest(db: Database, erasure: Erasure) -> bool:
    """Lists others' Sessions that the user wrote in, and takes their name off those turns. False if none is left."""
    visited = sa.select(guests.c.session_id.label("id")).where(*_theirs(guests, erasure)).limit(SESSIONS_A_STEP)
    if not (ids := [row.id for row in db.all(Query(visited, Id))]):
        return False
    with db.transaction():
        # A worker or a fork that has read such a turn must read it again.
        anew = {"version": sessions.c.version + 1, "epoch": sessions.c.epoch + 1}
        db.execute(sa.select(sessions.c.id).where(sessions.c.id.in_(ids)).order_by(sessions.c.id).with_for_update())
        db.execute(sessions.update().where(sessions.c.id.in_(ids)).values(anew))
        named = invocations.c.session_id.in_(ids), invocations.c.guest_key == erasure.user_key
        db.execute(invocations.update().where(*named).values(guest_key=""))
        db.execute(guests.delete().where(*_theirs(guests, erasure), guests.c.session_id.in_(ids)))
        [listed] = db.all(Query(sa.select(erasures).filter_by(id=erasure.id).with_for_update(), Erasure))
        shared = sorted({*listed.shared_session_ids, *ids})
        db.execute(erasures.update().filter_by(id=erasure.id).values(shared_session_ids=shared))
    return True
