"""The lists, newest first. None stands for an item that its page has no room for."""

from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

import sqlalchemy as sa
from msgspec import Struct

from models.codec import Json
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import Session
from models.domain.state import State
from models.domain.turns import Nudge, Turn
from models.errors import not_found
from models.reads.page_bytes import bounded
from models.storage import tables
from models.storage.database import Database
from models.storage.queries import Id, Query, visible_rows, whole
from models.storage.tables import IS_HEAD, invocations, nudges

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


def _page(query: sa.Select[Any], table: sa.Table, after: Place | None, limit: int, *, newest: bool = True) -> Any:
    order = table.c.created_at, table.c.id
    if after:
        query = query.where(sa.tuple_(*order) < tuple(after) if newest else sa.tuple_(*order) > tuple(after))
    return query.order_by(*(column.desc() if newest else column for column in order)).limit(limit)


def agent_id(db: Database, scope: Scope, agent_key: str) -> str | None:
    named = sa.select(tables.agents.c.id).filter_by(app_id=scope.app_id, agent_key=agent_key)
    return found.id if (found := db.first(Query(named, Id))) else None


def agents(db: Database, scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Agent]:
    """An Agent is visible through the Sessions that refer to it."""
    table = tables.agents
    used = visible_rows(scope, tables.sessions).where(tables.sessions.c.agent_id == table.c.id)
    # OFFSET keeps this a probe for each Agent; as a join it would read every Session.
    query = sa.select(table).filter_by(app_id=scope.app_id, **filters).where(used.offset(0).exists())
    return db.all(Query(_page(query, table, after, limit), views.Agent))


def agent(db: Database, scope: Scope, wanted_id: str) -> views.Agent:
    for found in agents(db, scope, {"id": wanted_id}, None, 1):
        return found
    raise not_found("Agent")


def sessions(db: Database, scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Session | None]:
    table = tables.sessions
    live_turn = whole(invocations, "turn", invocations.c.session_id == table.c.id, IS_HEAD)
    query = _page(visible_rows(scope, table).filter_by(**filters).add_columns(live_turn), table, after, limit)
    return [views.session(row, row.turn) if row else None for row in db.all(bounded(query, ListedSession))]


def turns(db: Database, scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Invocation | None]:
    query = visible_rows(scope, invocations).filter_by(**{name: filters[name] for name in filters if name != "status"})
    statuses = filters.get("status", [None])
    if "queued" in statuses:
        statuses = [*statuses, "in_line"]
    pages = [
        _page(query.filter_by(status=status) if status else query, invocations, after, limit)
        for status in statuses  # a page of each status reads less than sorting them all
    ]
    merged = sa.union_all(*pages).subquery()
    query = sa.select(merged).order_by(merged.c.created_at.desc(), merged.c.id.desc()).limit(limit)
    return [views.invocation(row) if row else None for row in db.all(bounded(query, Turn))]


def pending_inputs(
    db: Database, state: State, filters: Json, after: Place | None, limit: int
) -> list[views.PendingInput | None]:
    query = sa.select(nudges).filter_by(session_id=state.session.id, **filters)
    rows = db.all(bounded(_page(query, nudges, after, limit, newest=False), Nudge))
    return [views.pending_input(row) if row else None for row in rows]
