"""Erasing Sessions: on request, because they have been idle for their retention window, or with their tenant."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from models.domain.sessions import Session
from models.errors import Conflict
from models.storage import delegations, media
from models.storage.database import Database
from models.storage.queries import Id, Query
from models.storage.tables import IS_HEAD, invocations, media_links, sessions, specs

_is_used = sa.exists().where(invocations.c.spec_id == specs.c.id)


class Erased(Struct):
    id: str
    lease_token: str | None  # of the worker that was running its turn


def erase_all(db: Database, *conditions: Any) -> list[Erased]:
    """The foreign keys take all under a Session with it. Raises Conflict if a spec or a fork has just changed."""
    with db.transaction():
        if not (ids := _lock_with_descendants(db, *conditions)):
            return []
        used = sa.select(invocations.c.spec_id.label("id")).where(invocations.c.session_id.in_(ids)).distinct()
        their_specs = specs.c.id.in_([row.id for row in db.all(Query(used, Id))])
        holders = sa.select(media_links.c.holder_id.label("id")).where(media_links.c.holder_id.in_(ids))
        while holder := db.first(Query(holders.limit(1), Id)):  # an heir may be among them too
            media.hand_on(db, holder.id)
        token = sa.select(invocations.c.lease_token).where(invocations.c.session_id == sessions.c.id, IS_HEAD)
        erased = db.all(
            Query(sa.select(sessions.c.id, token.label("lease_token")).where(sessions.c.id.in_(ids)), Erased)
        )
        db.execute(sessions.delete().where(sessions.c.id.in_(ids)))
        delegations.report_erasure(db, ids)  # to the parents that remain
        # Erasures that share a spec take turns from here, so the later one sees it unused. Admissions do not wait.
        db.execute(sa.select(specs.c.id).where(their_specs).order_by(specs.c.id).with_for_update(key_share=True))
        db.execute(specs.delete().where(their_specs, ~_is_used))
        return erased


def _lock_with_descendants(db: Database, *conditions: Any) -> list[str]:
    """A generation at a time, since none starts a child once it is locked."""
    chosen = sa.select(sessions.c.id).where(*conditions).order_by(sessions.c.id)
    ids = [row.id for row in db.all(Query(chosen.with_for_update(), Id))]
    return ids and [*{*ids, *_lock_with_descendants(db, sessions.c.id.in_(delegations.child_sessions(ids)))}]


def erase(db: Database, session_id: str) -> list[Erased]:
    return erase_all(db, sessions.c.id == session_id)


def erase_expired(db: Database, limit: int) -> list[Erased]:
    """Not one that has changed since it was found."""
    has_live_turn = sa.exists().where(invocations.c.session_id == sessions.c.id, IS_HEAD)
    expired = sa.select(sessions).where(sessions.c.expires_at <= sa.func.now(), ~has_live_turn).limit(limit)
    erased = []
    for session in db.all(Query(expired, Session)):
        with suppress(Conflict):
            erased += erase_all(db, sessions.c.id == session.id, sessions.c.version == session.version)
    return erased
