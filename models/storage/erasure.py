"""Erasing a Session, on request or because it has been idle for its retention window."""

from contextlib import suppress

import sqlalchemy as sa

from models.domain.sessions import Session
from models.errors import Conflict
from models.storage.database import Database
from models.storage.queries import Id, Query
from models.storage.tables import IS_LIVE, invocations, sessions, specs

_is_used = sa.exists().where(invocations.c.spec_id == specs.c.id)


def erase(db: Database, session: Session) -> bool:
    """The foreign keys take everything under the Session with it. False if it has changed since it was read."""
    used = sa.select(invocations.c.spec_id.label("id")).where(invocations.c.session_id == session.id).distinct()
    spec_ids = [row.id for row in db.all(Query(used, Id))]
    erased = db.execute(sessions.delete().filter_by(id=session.id, version=session.version))
    _erase_unused_specs(db, spec_ids)
    return bool(erased)


def _erase_unused_specs(db: Database, spec_ids: list[str]) -> None:
    """After the erasure has committed, so that of two racing erasures the later one sees the spec unused."""
    with suppress(Conflict):  # an admission took one meanwhile; the sweep finds the others
        db.execute(specs.delete().where(specs.c.id.in_(spec_ids), ~_is_used))


def erase_expired(db: Database, limit: int) -> int:
    has_live_turn = sa.exists().where(invocations.c.session_id == sessions.c.id, IS_LIVE)
    expired = sa.select(sessions).where(sessions.c.expires_at <= sa.func.now(), ~has_live_turn).limit(limit)
    return sum(erase(db, session) for session in db.all(Query(expired, Session)))


def erase_orphaned_specs(db: Database, limit: int) -> int:
    """Those left by a crash in the middle of an erasure."""
    orphans = [row.id for row in db.all(Query(sa.select(specs.c.id).where(~_is_used).limit(limit), Id))]
    _erase_unused_specs(db, orphans)
    return len(orphans)
