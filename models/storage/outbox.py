"""The queue of deliveries. A row leaves it when it is delivered, and stays, no longer due, when it has failed."""

from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa
from msgspec import Struct

from models.codec import Json
from models.domain.deliveries import Delivery
from models.domain.views import Timestamp
from models.storage.database import Database
from models.storage.queries import NOW, Id, Place, Prepared, Query, later, page_of, text
from models.storage.tables import apps, deliveries

TIMEOUT_SECONDS = 10
CALLBACK_ATTEMPTS = 5
FAILURES_KEPT = timedelta(days=14)
NOTIFICATION_LIFE, LONGEST_PAUSE_SECONDS = timedelta(days=1), 3600

_row, _earlier = deliveries.c, deliveries.alias("earlier").c
_is_pending, _is_failed = _row.due_at.is_not(None), _row.due_at.is_(None)


class Attempt(Delivery, kw_only=True):
    started_at: datetime


class Address(Struct):
    id: str
    url: str


class TroubledDelivery(Struct):
    id: str
    app: str
    status: Literal["failed", "retrying"]
    invocation_id: str
    attempts: int
    last_error: str
    created_at: Timestamp


_held_until = later("hold")
_follows_another = sa.exists().where(
    _earlier.invocation_id == _row.invocation_id, _earlier.sequence < _row.sequence, _earlier.due_at.is_not(None)
)
_CLAIM = Prepared(
    deliveries.update()
    .where(_row.id == text("delivery_id"), _is_pending, _row.ready_at <= NOW, ~_follows_another)
    .values(attempts=_row.attempts + 1, ready_at=_held_until, due_at=_held_until)
    .returning(deliveries, NOW.label("started_at")),
    Attempt,
)
_REMOVE = Prepared(deliveries.delete().where(_row.id == text("delivery_id")).returning(_row.id), Id)
_NEXT = Prepared(
    sa.select(_row.id, _row.url)
    .where(_row.invocation_id == text("invocation_id"), _row.sequence.is_not(None), _is_pending)
    .order_by(_row.sequence),
    Address,
)
_due = sa.select(_row.id).where(_row.due_at <= sa.func.now()).order_by(_row.due_at).limit(sa.bindparam("limit"))
_TAKE_DUE = Prepared(
    deliveries.update()
    .where(_row.id.in_(_due.with_for_update(skip_locked=True).correlate(None)))
    .values(due_at=_held_until)
    .returning(_row.id, _row.url),
    Address,
)


def claim(db: Database, delivery_id: str) -> Attempt | None:
    """Holds a delivery for one attempt. If the worker dies, it comes due again."""
    return db.first(_CLAIM, delivery_id=delivery_id, hold=timedelta(seconds=TIMEOUT_SECONDS + 2))


def remove(db: Database, delivery: Delivery) -> None:
    db.all(_REMOVE, delivery_id=delivery.id)


def give_back(db: Database, attempt: Attempt) -> None:
    """As if it had not been claimed."""
    unclaimed = {"attempts": attempt.attempts - 1, "ready_at": NOW, "due_at": NOW}
    db.execute(deliveries.update().filter_by(id=attempt.id, attempts=attempt.attempts).values(unclaimed))


def pause_before_retry(attempt: Attempt) -> int | None:
    """In seconds; None once the delivery has had all its tries."""
    if attempt.tool_call_id:
        has_more = attempt.attempts < CALLBACK_ATTEMPTS
    else:
        has_more = attempt.started_at - attempt.created_at < NOTIFICATION_LIFE
    return min(2 ** (attempt.attempts - 1), LONGEST_PAUSE_SECONDS) if has_more else None


def record_failure(db: Database, attempt: Attempt, error: str, pause: int | None) -> None:
    times: dict[str, Any] = {"due_at": None}
    if pause:
        times = dict.fromkeys(("ready_at", "due_at"), NOW + timedelta(seconds=pause))
    db.execute(deliveries.update().where(_row.id == attempt.id).values(last_error=error, **times))


def next_notification(db: Database, invocation_id: str) -> Address | None:
    return db.first(_NEXT, invocation_id=invocation_id)


def take_due(db: Database, limit: int, hold: timedelta) -> list[Address]:
    """The deliveries that need a wake-up, which then are not due again for a while."""
    return db.all(_TAKE_DUE, limit=limit, hold=hold)


def erase_old_failures(db: Database, limit: int) -> int:
    old = sa.select(_row.id).where(_is_failed, _row.ready_at < sa.func.now() - FAILURES_KEPT).limit(limit)
    return db.execute(deliveries.delete().where(_row.id.in_(old.correlate(None))))


def listing(db: Database, filters: Json, after: Place | None, limit: int) -> list[TroubledDelivery]:
    """Deliveries that have failed at least once, newest first."""
    status = sa.case((_is_failed, "failed"), else_="retrying").label("status")
    shown = _row["invocation_id", "attempts", "last_error", "created_at"]
    query = sa.select(_row.id, apps.c.name.label("app"), status, *shown).filter_by(**filters)
    query = query.join(apps, apps.c.id == _row.app_id).where(_row.last_error.is_not(None))
    return db.all(Query(page_of(query, deliveries, after, limit), TroubledDelivery))


def retry(db: Database, delivery_ids: tuple[str, ...], **within: str) -> list[Address]:
    """Gives the named notifications, or all that failed, a new day of tries, starting now."""
    chosen = _row.id.in_(delivery_ids) if delivery_ids else _is_failed
    again = deliveries.update().where(chosen, _row.tool_call_id.is_(None), _row.last_error.is_not(None))
    again = again.filter_by(**within).values(attempts=0, ready_at=NOW, due_at=NOW, created_at=NOW)
    return db.all(Query(again.returning(_row.id, _row.url), Address))
