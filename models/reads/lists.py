"""The lists, newest first. None stands for an item that its page has no room for."""

from typing import Generic, TypeVar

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
from models.storage import delegations, tables
from models.storage.database import Database
from models.storage.queries import Id, Place, Query, page_of, texts, visible_rows, whole
from models.storage.tables import IS_HEAD, invocations, nudges

T = TypeVar("T")


class Page(Struct, Generic[T]):
    items: list[T]
    has_more: bool
    next_cursor: str | None


class ListedSession(Session, kw_only=True):
    turn: Turn | None


class NamedSession(Session, kw_only=True):
    agent_key: str | None


_named = sa.select(invocations).where(invocations.c.id == sa.any_(texts("ids")))
_BY_ID = bounded(_named.order_by(invocations.c.first_sequence), Turn, prepared=True)


def agent_id(db: Database, scope: Scope, agent_key: str) -> str | None:
    named = sa.select(tables.agents.c.id).filter_by(app_id=scope.app_id, agent_key=agent_key)
    return found.id if (found := db.first(Query(named, Id))) else None


def agents(db: Database, scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Agent]:
    """An Agent is visible through the Sessions that refer to it."""
    table = tables.agents
    used = visible_rows(scope, tables.sessions).where(tables.sessions.c.agent_id == table.c.id)
    # OFFSET keeps this a probe for each Agent; as a join it would read every Session.
    query = sa.select(table).filter_by(app_id=scope.app_id, **filters).where(used.offset(0).exists())
    return db.all(Query(page_of(query, table, after, limit), views.Agent))


def agent(db: Database, scope: Scope, wanted_id: str) -> views.Agent:
    for found in agents(db, scope, {"id": wanted_id}, None, 1):
        return found
    raise not_found("Agent")


def sessions(db: Database, scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Session | None]:
    table = tables.sessions
    live_turn = whole(invocations, "turn", invocations.c.session_id == table.c.id, IS_HEAD)
    query = visible_rows(scope, table).filter_by(**filters)
    if "chat_id" in filters:  # which has its index there
        query = query.where(table.c.id.in_(sa.select(tables.chats.c.session_id).filter_by(chat_id=filters["chat_id"])))
    query = page_of(query.add_columns(live_turn), table, after, limit)
    return [views.session(row, row.turn) if row else None for row in db.all(bounded(query, ListedSession))]


def turns(db: Database, scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Invocation | None]:
    equal = {name: value for name, value in filters.items() if name in invocations.c and name != "status"}
    query = visible_rows(scope, invocations).filter_by(**equal)
    if parent_id := filters.get("parent_id"):
        query = query.where(
            invocations.c.id == sa.any_(sa.func.array(delegations.children(parent_id).scalar_subquery()))
        )
    if since := filters.get("created_after"):
        query = query.where(invocations.c.created_at >= since)
    if until := filters.get("created_before"):
        query = query.where(invocations.c.created_at < until)
    statuses = filters.get("status", [None])
    if "queued" in statuses:
        statuses = [*statuses, "in_line"]
    pages = [
        page_of(query.filter_by(status=status) if status else query, invocations, after, limit)
        for status in statuses  # a page of each status reads less than sorting them all
    ]
    merged = sa.union_all(*pages).subquery()
    query = sa.select(merged).order_by(merged.c.created_at.desc(), merged.c.id.desc()).limit(limit)
    return [views.invocation(row) if row else None for row in db.all(bounded(query, Turn))]


def pending_inputs(
    db: Database, state: State, filters: Json, after: Place | None, limit: int
) -> list[views.PendingInput | None]:
    query = sa.select(nudges).filter_by(session_id=state.session.id, **filters)
    rows = db.all(bounded(page_of(query, nudges, after, limit, newest=False), Nudge))
    return [views.pending_input(row) if row else None for row in rows]


def sessions_oldest_first(
    db: Database, scope: Scope, filters: Json, after: Place | None, limit: int
) -> list[NamedSession]:
    agent_key = sa.select(tables.agents.c.agent_key).where(tables.agents.c.id == tables.sessions.c.agent_id)
    query = visible_rows(scope, tables.sessions).filter_by(**filters).add_columns(agent_key.label("agent_key"))
    return db.all(Query(page_of(query, tables.sessions, after, limit, newest=False), NamedSession))


def turns_by_id(db: Database, ids: list[str]) -> dict[str, Turn]:
    """The first page of them."""
    return {turn.id: turn for turn in db.all(_BY_ID, ids=ids) if turn}
