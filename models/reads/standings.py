"""Tenants, with what they have spent. A tenant exists once it has settings, a key, a Session or a cost."""

from typing import Any

import sqlalchemy as sa

from models.domain.tenants import Standing
from models.reads.spending import with_inbox
from models.storage.database import Database
from models.storage.queries import Prepared, Query, text
from models.storage.tables import ledger_inbox, sessions, tenant_days, tenants

_SOURCES = (tenants, sessions, tenant_days, ledger_inbox)
_app = text("app_id")


def _standings(keys: Any) -> Any:
    row, days = tenants.c, with_inbox(tenant_days).c
    period = sa.func.coalesce(row.spend_cap.op("->>")(sa.literal_column("'period'")), sa.literal_column("'month'"))
    today = sa.func.timezone(sa.literal_column("'UTC'"), sa.func.now())
    in_period = days.day >= sa.cast(sa.func.date_trunc(period, today), sa.Date)
    spent = sa.select(sa.func.coalesce(sa.func.sum(days.estimated_cost_usd), 0))
    spent = spent.where(days.app_id == _app, days.tenant_key == keys.c.tenant_key, in_period)
    flags = (row[name].is_(sa.true()).label(name) for name in ("use_own_keys", "suspended"))
    query = sa.select(keys.c.tenant_key, row.spend_cap, *flags, spent.label("spent_usd"))
    return query.outerjoin_from(keys, tenants, (row.app_id == _app) & (row.tenant_key == keys.c.tenant_key))


def _first_from(start: Any, *, inclusive: bool = False) -> Any:
    """One probe of each table's index, however many rows a tenant has."""
    firsts = (
        sa.select(sa.func.min(row.tenant_key))
        .where(row.app_id == _app, row.tenant_key >= start if inclusive else row.tenant_key > start)
        .correlate_except(table)
        .scalar_subquery()
        for table in _SOURCES
        for row in [table.c]
    )
    return sa.func.least(*firsts)


def _listing() -> Query[Standing]:
    found = sa.select(_first_from(text("after")).label("tenant_key")).cte("found", recursive=True)
    found = found.union_all(sa.select(_first_from(found.c.tenant_key)).where(found.c.tenant_key.is_not(None)))
    keys = sa.select(found).where(found.c.tenant_key.is_not(None)).limit(sa.bindparam("limit")).subquery()
    return Query(_standings(keys).order_by(keys.c.tenant_key), Standing)


_named = sa.select(text("tenant_key").label("tenant_key")).subquery()
_ONE, _LIST = Prepared(_standings(_named), Standing), _listing()
_KNOWN = Query(
    _standings(_named).where(_first_from(text("tenant_key"), inclusive=True) == text("tenant_key")), Standing
)


def of(db: Database, app_id: str, tenant_key: str) -> Standing:
    return db.all(_ONE, app_id=app_id, tenant_key=tenant_key)[0]


def find(db: Database, app_id: str, tenant_key: str) -> Standing | None:
    return db.first(_KNOWN, app_id=app_id, tenant_key=tenant_key)


def after(db: Database, app_id: str, tenant_key: str, limit: int) -> list[Standing]:
    return db.all(_LIST, app_id=app_id, after=tenant_key, limit=limit)
