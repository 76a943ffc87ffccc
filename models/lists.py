"""The newest-first lists, and the daily usage report."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

import sqlalchemy as sa
from msgspec import Struct

from models import db, store, tables, views
from models.codec import Json
from models.errors import not_found
from models.records import Nudge, Session, State, Turn
from models.scope import Scope
from models.tables import IS_LIVE, TOKEN_COUNTS, invocations, model_calls, nudges

T = TypeVar("T")


class Place(NamedTuple):
    """Of the last item on a page."""

    created_at: datetime
    id: str


class Page(Struct, Generic[T]):
    items: list[T]
    has_more: bool
    next_cursor: str | None


class ListedSession(Session, kw_only=True):
    turn: Turn | None


class UsageBucket(Struct):
    day: date
    app_id: str
    provider: str
    model: str
    invocations: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    reasoning_tokens: int
    estimated_cost: Decimal


def _page(query: sa.Select[Any], table: sa.Table, after: Place | None, limit: int, *, newest: bool = True) -> Any:
    order = table.c.created_at, table.c.id
    if after:
        query = query.where(sa.tuple_(*order) < tuple(after) if newest else sa.tuple_(*order) > tuple(after))
    return query.order_by(*(column.desc() if newest else column for column in order)).limit(limit)


def agent_id(scope: Scope, agent_key: str) -> str | None:
    named = sa.select(tables.agents.c.id).filter_by(app_id=scope.app_id, agent_key=agent_key)
    return found.id if (found := db.Query(named, db.Id).first()) else None


def agents(scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Agent]:
    """An Agent is visible through the Sessions that refer to it."""
    table = tables.agents
    used = scope.rows(tables.sessions).where(tables.sessions.c.agent_id == table.c.id)
    # OFFSET keeps this a probe for each Agent; as a join it would read every Session.
    query = sa.select(table).filter_by(app_id=scope.app_id, **filters).where(used.offset(0).exists())
    return db.Query(_page(query, table, after, limit), views.Agent).all()


def agent(scope: Scope, wanted_id: str) -> views.Agent:
    for found in agents(scope, {"id": wanted_id}, None, 1):
        return found
    raise not_found("Agent")


def sessions(scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Session]:
    table = tables.sessions
    live_turn = store.whole(invocations, "turn", invocations.c.session_id == table.c.id, IS_LIVE)
    query = _page(scope.rows(table).filter_by(**filters).add_columns(live_turn), table, after, limit)
    return [views.session(row, row.turn) for row in db.Query(query, ListedSession).all()]


def turns(scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Invocation]:
    query = scope.rows(invocations).filter_by(**{name: filters[name] for name in filters if name != "status"})
    pages = [
        _page(query.filter_by(status=status) if status else query, invocations, after, limit)
        for status in filters.get("status", [None])  # a page of each status reads less than sorting them all
    ]
    merged = sa.union_all(*pages).subquery()
    query = sa.select(merged).order_by(merged.c.created_at.desc(), merged.c.id.desc()).limit(limit)
    return [views.invocation(row) for row in db.Query(query, Turn).all()]


def pending_inputs(state: State, filters: Json, after: Place | None, limit: int) -> list[views.PendingInput]:
    query = sa.select(nudges).filter_by(session_id=state.session.id, **filters)
    return [views.pending_input(row) for row in db.Query(_page(query, nudges, after, limit, newest=False), Nudge).all()]


def daily_usage(scope: Scope, start: date, end: date) -> list[UsageBucket]:
    bucket = model_calls.c["day", "app_id", "provider", "model"]
    sums = [sa.func.sum(model_calls.c[name]).label(name) for name in ("invocations", *TOKEN_COUNTS, "estimated_cost")]
    query = scope.rows(model_calls).with_only_columns(*bucket, sa.func.count().label("model_calls"), *sums)
    query = query.where(model_calls.c.day.between(start, end)).group_by(*bucket).order_by(*bucket)
    return db.Query(query, UsageBucket).all()
