"""Keeps workers' leases alive, and finds the turns that need the reaper or a worker."""

from datetime import timedelta

import sqlalchemy as sa
from msgspec import Struct

from models.storage.database import Database
from models.storage.queries import Id, Prepared, Query, later, texts
from models.storage.tables import apps, invocations

LONGEST_QUEUE_READ = 50_000  # of each App


class Queued(Struct):
    id: str
    app_id: str
    tenant_key: str


class Held(Struct):
    lease_token: str


def _renewal() -> Query[Held]:
    row = invocations.c
    ids, tokens = (sa.any_(texts(name)) for name in ("ids", "tokens"))
    is_ours = (row.id == ids) & (row.lease_token == tokens)
    # Skips a row that a transition is writing, rather than wait for it and risk a deadlock.
    free = sa.select(row.id).where(is_ours).with_for_update(key_share=True, skip_locked=True).correlate(None)
    renewed = invocations.update().where(row.id.in_(free)).values(lease_expires_at=later("lease"))
    return Query(sa.select(row.lease_token).where(is_ours, ~row.must_hang_up).add_cte(renewed.cte("renewed")), Held)


_RENEW = _renewal()
_due = sa.select(invocations.c.id).where(invocations.c.due_at <= sa.func.now()).order_by(invocations.c.due_at)
_DUE = Prepared(_due.limit(sa.bindparam("limit")), Id)


def renew(db: Database, turn_by_token: dict[str, str], lease: timedelta) -> set[str]:
    """Extends leases, and returns the tokens whose work may go on."""
    held = db.all(_RENEW, ids=list(turn_by_token.values()), tokens=list(turn_by_token), lease=lease)
    return {row.lease_token for row in held}


def due(db: Database, limit: int) -> list[str]:
    return [row.id for row in db.all(_DUE, limit=limit)]


def long_queued(db: Database, age: timedelta, limit: int) -> list[Queued]:
    """The oldest of each tenant first, then the next of each, and so on."""
    row = invocations.c
    is_queued = row.app_id == apps.c.id, row.status == "queued", row.updated_at < sa.func.now() - age
    of_app = sa.select(row.id, row.app_id, row.tenant_key, row.created_at).where(*is_queued)
    queued = of_app.order_by(row.created_at).limit(LONGEST_QUEUE_READ).lateral()
    place = sa.func.row_number().over(partition_by=[queued.c.app_id, queued.c.tenant_key], order_by=queued.c.created_at)
    return db.all(
        Query(sa.select(queued).select_from(apps.join(queued, sa.true())).order_by(place).limit(limit), Queued)
    )
