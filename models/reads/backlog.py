"""How much work the database holds, for `turnkeep status` and the metrics."""

from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from models.storage.database import Database
from models.storage.queries import NOW, Query
from models.storage.tables import apps, deliveries, invocations


class Backlog(Struct):
    queued: int
    running: int
    waiting: int
    oldest_queued_seconds: float
    overdue: int  # turns that the reaper should have seen to by now
    pending_deliveries: int
    failed_deliveries: int  # notifications only: a failed callback has gone to the model as an error


class StatusCount(Struct):
    status: str
    count: int


def _count(table: sa.Table, *conditions: Any) -> sa.ScalarSelect[int]:
    return sa.select(sa.func.count()).select_from(table).where(*conditions).scalar_subquery()


def backlog(db: Database) -> Backlog:
    turn = invocations.c
    oldest = sa.select(sa.extract("epoch", NOW - sa.func.min(turn.updated_at))).where(turn.status == "queued")
    query = sa.select(
        *(_count(invocations, turn.status == status).label(status) for status in ("queued", "running", "waiting")),
        sa.func.coalesce(oldest.scalar_subquery(), 0).label("oldest_queued_seconds"),
        _count(invocations, turn.due_at < sa.func.now() - sa.text("interval '30 s'")).label("overdue"),
        _count(deliveries, deliveries.c.due_at.is_not(None)).label("pending_deliveries"),
        _count(deliveries, deliveries.c.due_at.is_(None), deliveries.c.tool_call_id.is_(None)).label(
            "failed_deliveries"
        ),
    )
    return db.all(Query(query, Backlog))[0]


def ended_today(db: Database) -> dict[str, int]:
    """Of the turns admitted in the last 24 hours, by status."""
    turn = invocations.c
    of_each_app = turn.app_id == sa.any_(sa.func.array(sa.select(apps.c.id).scalar_subquery()))  # for the index
    recent = sa.select(turn.status, sa.func.count().label("count")).group_by(turn.status).order_by(turn.status)
    recent = recent.where(of_each_app, turn.created_at > sa.func.now() - sa.text("interval '1 day'"))
    return {row.status: row.count for row in db.all(Query(recent.where(turn.ended_at.is_not(None)), StatusCount))}
