"""Keeps workers' leases alive, and finds the turns that need the reaper."""

from datetime import timedelta

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import ARRAY

from models.storage.database import Database
from models.storage.queries import NOW, Id, Prepared, Query
from models.storage.tables import invocations


class Held(Struct):
    lease_token: str


def _renewal() -> Query[Held]:
    row = invocations.c
    ids, tokens = (sa.any_(sa.cast(sa.bindparam(name), ARRAY(sa.Text))) for name in ("ids", "tokens"))
    is_ours = (row.id == ids) & (row.lease_token == tokens)
    # Skips a row that a transition is writing, rather than wait for it and risk a deadlock.
    free = sa.select(row.id).where(is_ours).with_for_update(key_share=True, skip_locked=True).correlate(None)
    expiry = NOW + sa.cast(sa.bindparam("lease"), sa.Interval)
    renewed = invocations.update().where(row.id.in_(free)).values(lease_expires_at=expiry)
    return Query(sa.select(row.lease_token).where(is_ours).add_cte(renewed.cte("renewed")), Held)


_RENEW = _renewal()
_due = sa.select(invocations.c.id).where(invocations.c.due_at <= sa.func.now()).order_by(invocations.c.due_at)
_DUE = Prepared(_due.limit(sa.bindparam("limit")), Id)


def renew(db: Database, turn_by_token: dict[str, str], lease: timedelta) -> set[str]:
    """Extends leases, and returns the tokens that still hold one."""
    held = db.all(_RENEW, ids=list(turn_by_token.values()), tokens=list(turn_by_token), lease=lease)
    return {row.lease_token for row in held}


def due(db: Database, limit: int) -> list[str]:
    return [row.id for row in db.all(_DUE, limit=limit)]
