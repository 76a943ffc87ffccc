"""Erasing a Session, on request or because it has been idle for its retention window."""

from contextlib import suppress

import sqlalchemy as sa

from models.domain.sessions import Session
from models.errors import Conflict
from models.storage import media
from models.storage.database import Database
from models.storage.queries import Id, Query
from models.storage.tables import IS_HEAD, invocations, sessions, specs

_is_used = sa.exists().where(invocations.c.spec_id == specs.c.id)


def erase(db: Database, session: Session) -> bool:
    """The foreign keys take everything under the Session with it. False if it has changed since it was read."""
    used = sa.select(invocations.c.spec_id.label("id")).where(invocations.c.session_id == session.id).distinct()
    with suppress(Conflict), db.transaction():  # an admission has just taken one of its specs, or a fork has gone
        its_specs = specs.c.id.in_([row.id for row in db.all(Query(used, Id))])
        if not db.execute(sa.select(sessions.c.id).filter_by(id=session.id, version=session.version).with_for_update()):
            return False
        media.hand_on(db, session.id)
        db.execute(sessions.delete().filter_by(id=session.id))
        # Erasures that share a spec take turns from here, so the later one sees it unused. Admissions do not wait.
        db.execute(sa.select(specs.c.id).where(its_specs).order_by(specs.c.id).with_for_update(key_share=True))
        db.execute(specs.delete().where(its_specs, ~_is_used))
        return True
    return False


def erase_expired(db: Database, limit: int) -> int:
    has_live_turn = sa.exists().where(invocations.c.session_id == sessions.c.id, IS_HEAD)
    expired = sa.select(sessions).where(sessions.c.expires_at <= sa.func.now(), ~has_live_turn).limit(limit)
    return sum(erase(db, session) for session in db.all(Query(expired, Session)))
