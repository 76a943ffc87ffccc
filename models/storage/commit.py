"""Writes a Change in one statement, which does nothing unless the Session is still as it was loaded."""

from collections import defaultdict
from contextlib import nullcontext
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import insert

from models.codec import Json, dumps
from models.domain.delegation import Delegation
from models.domain.deliveries import Delivery
from models.domain.host_calls import HostCall
from models.domain.ledger import Entry
from models.domain.sessions import Agent, Chat, Fork, Message, Session, Summary, Transition
from models.domain.spec import SpecSnapshot
from models.domain.tenants import Guest
from models.domain.tries import Try
from models.domain.turns import Discovery, Nudge, Turn
from models.domain.usage import ModelCall
from models.errors import Conflict
from models.rules.change import Change
from models.storage import delegations, hindsight, host_calls, media, tables
from models.storage.database import Database
from models.storage.queries import Id, Prepared, moment, text, texts
from models.storage.tables import compactions, invocations, messages, nudges, sessions

TABLES: dict[type, sa.Table] = {
    Agent: tables.agents,
    SpecSnapshot: tables.specs,
    Session: sessions,
    Turn: invocations,
    Message: messages,
    Transition: tables.transitions,
    Nudge: nudges,
    Delivery: tables.deliveries,
    ModelCall: tables.model_calls,
    Try: tables.tries,
    Summary: compactions,
    Discovery: tables.discoveries,
    Fork: tables.forks,
    HostCall: tables.host_calls,
    Delegation: tables.delegations,
    Guest: tables.guests,
    Chat: tables.chats,
    Entry: tables.ledger_inbox,
}
MAY_BE_STORED = (tables.tries, tables.ledger_inbox, tables.host_calls, tables.guests)  # already, by another


class Unwritable(Exception):
    """A transition changed a column that is fixed once its row exists. Storing the rest would lose that silently."""


class Shape(NamedTuple):
    """All that a commit's SQL depends on."""

    is_new_session: bool
    updated_turns: int
    inserted_tables: frozenset[str]
    has_omission: bool
    has_replacement: bool
    closes_host_calls: bool
    has_news: bool


def commit(db: Database, change: Change) -> None:
    session, parameters = change.session, dict[str, Any]()
    is_new_session = session.version == 0
    session.version += 1
    new_rows = [*change.rows, *(one.turn for one in change.turns if not one.before)]
    if is_new_session:
        new_rows.append(session)
    else:
        parameters["session"] = _update_of(change.before.session, session)
    updates = [_update_of(one.before, one.turn) for one in change.turns if one.before and one.is_changed]
    parameters |= {f"turn_{index}": update for index, update in enumerate(updates)}
    inserts: defaultdict[str, list[Json]] = defaultdict(list)
    for row in new_rows:
        inserts[TABLES[type(row)].name].append(_values(row, updating=False))
    parameters |= {name: dumps(rows) for name, rows in inserts.items()}
    if change.closed_host_calls:
        parameters["closed"] = change.closed_host_calls
    if change.delegations_with_news:
        parameters |= {"with_news": change.delegations_with_news, "resend_at": change.resend_at}
    shape = Shape(
        is_new_session=is_new_session,
        updated_turns=len(updates),
        inserted_tables=frozenset(inserts),
        has_omission=bool(change.omission),
        has_replacement=bool(change.replacement),
        closes_host_calls=bool(change.closed_host_calls),
        has_news=bool(change.delegations_with_news),
    )
    # A transaction also has the patience for a replacement of many messages.
    with db.transaction() if change.media or change.replacement else nullcontext():
        if not db.all(_statement(shape), **parameters, **hindsight.parameters(change)):
            raise Conflict
        media.store(db, session.id, change.media)


def _update_of(before: Struct, after: Struct) -> str:
    table = TABLES[type(after)]
    for name in _fixed(table):
        if getattr(before, name) != getattr(after, name):
            raise Unwritable(f"{table.name}.{name}")
    return dumps(_values(after, updating=True))


@cache
def _fixed(table: sa.Table) -> list[str]:
    return [column.name for column in table.c if not column.computed and not column.info.get("changes")]


class Sent(NamedTuple):
    name: str
    is_json: bool


@cache
def _sent(table: sa.Table, updating: bool) -> list[Sent]:
    stored = [column for column in table.c if not column.computed]
    columns = [column for column in stored if column.primary_key or column.info.get("changes")] if updating else stored
    return [Sent(column.name, isinstance(column.type, sa.JSON)) for column in columns]


def _values(row: Struct, *, updating: bool) -> Json:
    """JSON columns travel as strings, since Postgres refuses to take JSON apart if it holds a NUL."""
    return {
        name: dumps(value) if is_json else value
        for name, is_json in _sent(TABLES[type(row)], updating)
        if (value := getattr(row, name)) is not None
    }


def _unpack(parameter: str, table: sa.Table, *, updating: bool) -> dict[str, Any]:
    """The columns of the row or rows in a parameter."""
    sent = _sent(table, updating)
    columns = [sa.column(name, _plain_type(table.c[name])) for name, _ in sent]
    function = sa.func.json_to_record if updating else sa.func.json_to_recordset
    source = function(sa.cast(text(parameter), sa.JSON)).table_valued(*columns)
    given = source.render_derived(f"given_{parameter}", with_types=True).c
    return {name: sa.cast(given[name], sa.JSON) if is_json else given[name] for name, is_json in sent}


def _plain_type(column: sa.Column[Any]) -> Any:
    """As it travels: with no collation, and JSON as text."""
    return sa.Text() if isinstance(column.type, sa.JSON | sa.Text) else column.type


@cache
def _statement(shape: Shape) -> Prepared[Id]:
    guard = (_insert(sessions) if shape.is_new_session else _update_session()).returning(sessions.c.id).cte("guard")
    passed, writes = sa.exists(guard.select()), []
    for index in range(shape.updated_turns):
        # What follows waits for this update, so that one turn has ended before the next becomes live.
        updated = _update_turn(f"turn_{index}").where(passed).returning(invocations.c.id).cte(f"updated_{index}")
        passed = sa.exists(updated.select())
        writes.append(sa.select(passed).cte(f"written_{index}"))
    if shape.has_omission:
        writes += hindsight.omitting(sa.select(guard.c.id).scalar_subquery())
    if shape.has_replacement:
        writes += hindsight.replacing(sa.select(guard.c.id).scalar_subquery())
    if shape.closes_host_calls:
        writes.append(host_calls.closing(texts("closed")).where(passed).cte("closed"))
    if shape.has_news:
        is_named = tables.delegations.c.id == sa.any_(texts("with_news"))
        writes.append(delegations.with_news(is_named & passed, moment("resend_at")).cte("told"))
    for table in TABLES.values():
        if table.name in shape.inserted_tables and table is not sessions:
            writes.append(_insert(table, passed).cte(f"new_{table.name}"))
    return Prepared(guard.select().add_cte(*writes), Id)


def _insert(table: sa.Table, *conditions: Any) -> Any:
    given = _unpack(table.name, table, updating=False)
    statement = insert(table).from_select(list(given), sa.select(*given.values()).where(*conditions))
    if table in MAY_BE_STORED:
        return statement.on_conflict_do_nothing()
    if table is not nudges:
        return statement
    settled = {column.name: statement.excluded[column.name] for column in nudges.c if column.info.get("changes")}
    return statement.on_conflict_do_update(index_elements=[nudges.c.id], set_=settled)


def _update_session() -> sa.Update:
    given = _unpack("session", sessions, updating=True)
    is_as_loaded = (sessions.c.id == given.pop("id")) & (sessions.c.version + 1 == given["version"])
    return sessions.update().where(is_as_loaded).values(given)


def _update_turn(parameter: str) -> sa.Update:
    given, row = _unpack(parameter, invocations, updating=True), invocations.c
    # Since the load, a heartbeat may have renewed the lease and `turnkeep rekey` may have encrypted the secrets anew.
    has_same_lease = row.lease_token == given["lease_token"]
    given["lease_expires_at"] = sa.case((has_same_lease, row.lease_expires_at), else_=given["lease_expires_at"])
    given["secrets"] = sa.case((given["secrets"].is_not(None), row.secrets))
    return invocations.update().where(row.id == given.pop("id")).values(given)
