"""A count of an App's live turns, and of those of its busiest tenants."""

from time import monotonic

import sqlalchemy as sa
from msgspec import Struct

from models.storage.database import Database
from models.storage.queries import Query
from models.storage.tables import IS_HEAD, invocations

TENANTS_LISTED = 100


class Census(Struct, frozen=True):
    taken_at: float
    total: int
    busiest: dict[str, int]  # by tenant key
    most_of_any_other: int

    @property
    def age(self) -> float:
        return monotonic() - self.taken_at

    def most_of_tenant(self, tenant_key: str) -> int:
        return self.busiest.get(tenant_key, self.most_of_any_other)


class _Row(Struct):
    tenant_key: str
    live: int
    total: int


def take(db: Database, app_id: str) -> Census:
    taken_at, live = monotonic(), sa.func.count()
    total = sa.cast(sa.func.sum(live).over(), sa.BigInteger)
    tenants = (
        sa.select(invocations.c.tenant_key, live.label("live"), total.label("total"))
        .where(IS_HEAD, invocations.c.app_id == app_id)
        .group_by(invocations.c.tenant_key)
    )
    rows = db.all(Query(tenants.order_by(live.desc()).limit(TENANTS_LISTED), _Row))
    busiest = {row.tenant_key: row.live for row in rows}
    most_of_any_other = min(busiest.values()) if len(rows) == TENANTS_LISTED else 0
    return Census(taken_at, rows[0].total if rows else 0, busiest, most_of_any_other)
