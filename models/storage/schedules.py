"""Schedules' rows. Each write is guarded by the version that was read."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from msgspec import structs, to_builtins

from models.domain.schedules import FiringOutcome, Schedule, WithKey
from models.errors import Conflict, Overtaken
from models.storage.database import Database
from models.storage.queries import IS_KEY_ACTIVE, NOW, Count, Prepared, Query, later, number
from models.storage.tables import IS_LIVE, api_keys, invocations, schedules

_row = schedules.c
KEY_STANDING = sa.exists().where(api_keys.c.id == _row.key_id, *IS_KEY_ACTIVE).label("is_key_active")


class Due(WithKey, kw_only=True):
    next_at: datetime
    now: datetime
    is_last_turn_live: bool


def _taking() -> Prepared[Due]:
    """The first of each App comes before the second of any, and likewise within an App for its tenants."""
    is_due = _row.due_at <= sa.func.now()
    in_tenant = sa.func.row_number().over(partition_by=[_row.app_id, _row.tenant_key], order_by=_row.due_at)
    due = sa.select(_row.id, _row.app_id, _row.due_at, in_tenant.label("place")).where(is_due).subquery()
    in_app = sa.func.row_number().over(partition_by=due.c.app_id, order_by=[due.c.place, due.c.due_at])
    first = sa.func.array(sa.select(due.c.id).order_by(in_app).limit(number("limit")).scalar_subquery())
    free = sa.select(_row.id).where(_row.id == sa.any_(first), is_due).with_for_update(skip_locked=True)
    taken = schedules.update().where(_row.id == sa.any_(sa.func.array(free.correlate(None).scalar_subquery())))
    is_live = sa.exists().where(invocations.c.id == _row.last_invocation_id, IS_LIVE).label("is_last_turn_live")
    return Prepared(
        taken.values(due_at=later("hold")).returning(schedules, KEY_STANDING, is_live, NOW.label("now")), Due
    )


_TAKE_DUE = _taking()


def take_due(db: Database, limit: int, hold: timedelta) -> list[Due]:
    """Should their firing be lost, they come due again."""
    return db.all(_TAKE_DUE, limit=limit, hold=hold)


def record(db: Database, due: Due, outcome: FiringOutcome, next_at: datetime | None) -> None:
    values = {"last_outcome": to_builtins(outcome), "next_at": next_at, "due_at": next_at}
    if not _update(db, due, **values, last_invocation_id=outcome.invocation_id or due.last_invocation_id):
        raise Overtaken


def put_back(db: Database, due: Due, pause: timedelta) -> None:
    db.execute(schedules.update().filter_by(id=due.id, version=due.version).values(due_at=NOW + pause))


def save(db: Database, schedule: Schedule) -> None:
    """One that has no version is new. Raises Conflict."""
    fixed = ("version", "last_outcome", "last_invocation_id", "is_key_active")
    values = {name: value for name, value in structs.asdict(schedule).items() if name not in fixed}
    values |= {"timing": to_builtins(schedule.timing), "due_at": schedule.next_at}
    if not schedule.version:
        db.execute(schedules.insert().values(**values, version=1))
    elif not _update(db, schedule, **values):
        raise Conflict


def _update(db: Database, read: Schedule, **values: Any) -> bool:
    as_read = schedules.update().filter_by(id=read.id, version=read.version)
    return bool(db.execute(as_read.values(**values, version=read.version + 1)))


def delete(db: Database, schedule: Schedule) -> None:
    db.execute(schedules.delete().filter_by(id=schedule.id))


def count(db: Database, app_id: str, tenant_key: str) -> int:
    counted = sa.select(sa.func.count().label("count")).where(_row.app_id == app_id, _row.tenant_key == tenant_key)
    return db.all(Query(counted, Count))[0].count
