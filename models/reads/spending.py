"""Reading the ledger: its entries, and their sums."""

from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from msgspec import UNSET, Struct, UnsetType

from models.domain.ledger import Posted
from models.storage.database import Database
from models.storage.ledger import SUMS, as_totals
from models.storage.queries import Query
from models.storage.tables import ledger, ledger_inbox, tenant_days, user_days

Dimension = Literal["tenant_key", "user_key", "agent_key", "model", "credential_source", "day"]


class Slice(NamedTuple):
    """Of one App's ledger. None stands for any."""

    app_id: str
    tenant_key: str | None = None
    user_key: str | None = None
    start_date: date | None = None
    end_date: date | None = None

    def holds(self, row: Any) -> list[Any]:
        named = [row[name] == value for name in self._fields[:3] if (value := getattr(self, name)) is not None]
        since = [row["day"] >= self.start_date] if self.start_date else []
        return named + since + ([row["day"] <= self.end_date] if self.end_date else [])


class Span(Struct):
    after: int
    through: int


class Total(Struct, kw_only=True):
    tenant_key: str | UnsetType | None = UNSET
    user_key: str | UnsetType | None = UNSET
    agent_key: str | UnsetType = UNSET
    provider: str | UnsetType = UNSET
    model: str | UnsetType = UNSET
    credential_source: str | UnsetType | None = UNSET
    day: date | UnsetType = UNSET
    calls: int
    unpriced_calls: int
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    reasoning_tokens: int
    web_searches: int
    estimated_cost_usd: Decimal


def span(db: Database, part: Slice) -> Span:
    """The positions between which all of its entries lie, so far."""
    if part.start_date or part.end_date:
        row, days = tenant_days.c, part._replace(user_key=None)
        first, last = sa.func.min(row.first_position) - 1, sa.func.max(row.last_position)
        conditions = days.holds(row)
    else:
        first, last, conditions = sa.null(), sa.func.max(ledger.c.position), [ledger.c.app_id == part.app_id]
    bounds = sa.func.coalesce(first, 0).label("after"), sa.func.coalesce(last, 0).label("through")
    return db.all(Query(sa.select(*bounds).where(*conditions), Span))[0]


def entries(db: Database, part: Slice, within: Span, limit: int) -> list[Posted]:
    row = as_totals(ledger) | {"user_key": ledger.c.user_key}
    query = sa.select(ledger).where(*part.holds(row), ledger.c.position.between(within.after + 1, within.through))
    return db.all(Query(query.order_by(ledger.c.position).limit(limit), Posted))


def with_inbox(totals: sa.Table) -> sa.Subquery:
    """The daily totals as they will be once all that has been committed is posted."""
    unposted = as_totals(ledger_inbox)
    names = [column.name for column in totals.c if column.name in unposted]
    return sa.union_all(sa.select(*totals.c[*names]), sa.select(*(unposted[name] for name in names))).subquery()


def columns_of(group_by: list[Dimension]) -> list[str]:
    return [name for dimension in group_by for name in (("provider", "model") if dimension == "model" else [dimension])]


def summary(db: Database, part: Slice, group_by: list[Dimension], after: list[str] | None, limit: int) -> list[Total]:
    """In the order of their groups."""
    row = with_inbox(user_days if part.user_key or "user_key" in group_by else tenant_days).c
    keys = [row[name] for name in columns_of(group_by)]
    shown = (key if key.name == "day" else sa.func.nullif(key, "").label(key.name) for key in keys)
    sums = (sa.func.coalesce(sa.func.sum(row[name]), 0).label(name) for name in SUMS)
    query = sa.select(*shown, *sums).where(*part.holds(row)).group_by(*keys).order_by(*keys).limit(limit)
    if after:
        query = query.where(sa.tuple_(*keys) > sa.tuple_(*(sa.literal(value, sa.Text) for value in after)))
    return db.all(Query(query, Total))
