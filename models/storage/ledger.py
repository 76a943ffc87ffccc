"""Writing the ledger. Entries get their positions one statement at a time, so a reader's cursor passes none by."""

from typing import Any

import sqlalchemy as sa
from msgspec import structs
from sqlalchemy.dialects.postgresql import array, insert

from models.domain.ledger import Entry
from models.domain.usage import TOKEN_COUNTS
from models.storage.database import Database
from models.storage.queries import Count, Query
from models.storage.tables import KIND_OF_CALL, invocations, ledger, ledger_inbox, tenant_days, user_days

POSTING_LOCK, BATCH = 0x6C6564676572, 5000
SUMS = ("calls", "unpriced_calls", *TOKEN_COUNTS, "web_searches", "estimated_cost_usd")

_NOTHING = sa.literal_column("''", sa.Text)


def as_totals(entries: Any) -> dict[str, Any]:
    """Each entry as a row of the daily totals."""
    row = entries.c
    return {name: column for name, column in row.items() if name in user_days.c} | {
        "day": sa.cast(sa.func.timezone("UTC", row.occurred_at), sa.Date),
        "user_key": sa.func.coalesce(row.user_key, _NOTHING),
        "credential_source": sa.func.coalesce(row.credential_source, _NOTHING),
        "calls": sa.literal_column("1"),
        "unpriced_calls": sa.cast(row.estimated_cost_usd.is_(None), sa.Integer),
        "estimated_cost_usd": sa.func.coalesce(row.estimated_cost_usd, 0),
    }


def _add_to(totals: sa.Table, values: dict[str, Any]) -> Any:
    row = sa.select(*(value.label(name) for name, value in values.items())).subquery().c
    groups = {name: row[name] for name in (*totals.primary_key.c.keys(), *KIND_OF_CALL) if name != "kind"}
    kind = sa.func.sha256(sa.func.convert_to(sa.cast(array([row[name] for name in KIND_OF_CALL]), sa.Text), "UTF8"))
    summed = {**groups, "kind": kind, **{name: sa.func.sum(row[name]) for name in SUMS}}
    summed |= {"first_position": sa.func.min(row.first_position), "last_position": sa.func.max(row.last_position)}
    adding = insert(totals).from_select(list(summed), sa.select(*summed.values()).group_by(*groups.values()))
    merged = {name: totals.c[name] + adding.excluded[name] for name in SUMS}
    merged["first_position"] = sa.func.least(totals.c.first_position, adding.excluded.first_position)
    merged["last_position"] = sa.func.greatest(totals.c.last_position, adding.excluded.last_position)
    return adding.on_conflict_do_update(constraint=totals.primary_key, set_=merged)


def _under_the_lock() -> Any:
    """A condition that Postgres sees to before any row."""
    return sa.select(sa.cast(sa.func.pg_advisory_xact_lock(POSTING_LOCK), sa.Text)).scalar_subquery().is_not(None)


def _posting() -> Query[Count]:
    key = ledger_inbox.primary_key.columns
    some = sa.select(*key).order_by(*key).limit(BATCH).correlate(None)
    taken = (
        ledger_inbox.delete().where(sa.tuple_(*key).in_(some), _under_the_lock()).returning(ledger_inbox).cte("taken")
    )
    entering = insert(ledger).from_select(taken.c.keys(), sa.select(taken).order_by(taken.c.occurred_at))
    posted = entering.on_conflict_do_nothing().returning(ledger).cte("posted")
    values = as_totals(posted) | dict.fromkeys(("first_position", "last_position"), posted.c.position)
    additions = (_add_to(totals, values).cte(f"new_{totals.name}") for totals in (tenant_days, user_days))
    return Query(sa.select(sa.func.count().label("count")).select_from(taken).add_cte(*additions), Count)


_POST = _posting()


def post(db: Database) -> bool:
    """True if the inbox may hold more."""
    return db.all(_POST)[0].count == BATCH


def enter_alone(db: Database, entry: Entry) -> None:
    """With no commit to go with. Its user is the turn's as that is now, since they may have been erased."""
    row = invocations.c
    speaker = sa.select(sa.func.nullif(sa.func.coalesce(row.guest_key, row.user_key), "")).filter_by(
        id=entry.invocation_id
    )
    values = structs.asdict(entry) | {"user_key": speaker.with_for_update(read=True).scalar_subquery()}
    db.execute(insert(ledger_inbox).values(values).on_conflict_do_nothing())


def forget_users(db: Database, app_id: str, tenant_key: str, user_key: str | None) -> bool:
    """One user, or all of a tenant's, a batch at a time and in the order in which entries move. True once done."""

    def theirs(table: sa.Table) -> tuple[Any, ...]:
        is_named = table.c.user_key == user_key if user_key else table.c.user_key > ""
        return table.c.app_id == app_id, table.c.tenant_key == tenant_key, is_named

    def batch_of(table: sa.Table) -> Any:
        key = table.primary_key.columns
        return sa.tuple_(*key).in_(sa.select(*key).where(*theirs(table)).limit(BATCH).correlate(None))

    db.execute(ledger_inbox.update().where(*theirs(ledger_inbox)).values(user_key=None))
    if db.execute(ledger.update().where(batch_of(ledger)).values(user_key=None)):
        return False
    taken = user_days.delete().where(batch_of(user_days), _under_the_lock()).returning(user_days).cte("taken")
    return not db.execute(_add_to(user_days, dict(taken.c.items()) | {"user_key": _NOTHING}))
