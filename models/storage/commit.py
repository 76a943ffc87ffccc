"""Writes a Change in one statement, which does nothing unless the Session is still as it was loaded."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cache
from itertools import chain, count, takewhile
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
from models.storage.queries import Id, Prepared, rows_in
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

    sets: frozenset[str]  # of rows: a table's name for new ones, and `session`, `turn_0`, `closed` and `told`
    has_omission: bool
    has_replacement: bool


def commit(db: Database, change: Change) -> None:
    session_id, rows = change.session.id, _rows_of(change)
    statement = _statement(Shape(frozenset(rows), bool(change.omission), bool(change.replacement)))
    # A transaction also has the patience for a replacement of many messages.
    with db.transaction() if change.media or change.replacement else nullcontext():
        if of_the_past := hindsight.parameters(change):
            landed = db.first(statement, **{name: dumps(some) for name, some in rows.items()}, **of_the_past)
        else:
            landed = db.together(statement, session_id, {name: dumps(some)[1:-1] for name, some in rows.items()})
        if not landed:
            raise Conflict
        media.store(db, session_id, change.media)


def _rows_of(change: Change) -> dict[str, list[Json]]:
    """Each names its Session as `owner`, since one statement may hold the Changes of many."""
    session, rows = change.session, defaultdict[str, list[Json]](list)
    new_rows = [*change.rows, *(one.turn for one in change.turns if not one.before)]
    session.version += 1
    if session.version == 1:
        new_rows.append(session)
    else:
        rows["session"].append(_update_of(change.before.session, session))
    changed = ((one.before, one.turn) for one in change.turns if one.before and one.is_changed)
    for index, (before, after) in enumerate(changed):
        rows[f"turn_{index}"].append(_update_of(before, after))
    for row in new_rows:
        rows[TABLES[type(row)].name].append(_values(row, updating=False))
    for call_id in change.closed_host_calls:
        rows["closed"].append({"id": call_id})
    for call_id in change.delegations_with_news:
        rows["told"].append({"id": call_id, "due_at": change.resend_at})
    for values in chain.from_iterable(rows.values()):
        values["owner"] = session.id
    return rows


def _update_of(before: Struct, after: Struct) -> Json:
    table = TABLES[type(after)]
    for name in _fixed(table):
        if getattr(before, name) != getattr(after, name):
            raise Unwritable(f"{table.name}.{name}")
    return _values(after, updating=True)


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


def _given(parameter: str, columns: Iterable[sa.Column[Any]], passed: Any = None) -> sa.CTE:
    """The rows in a parameter, but for those of Sessions that have not `passed` the guard."""
    wanted = list(columns)
    plain = [sa.column(column.name, _plain_type(column)) for column in wanted]
    row = rows_in(parameter, [*plain, sa.column("owner", sa.Text)], "sent").c
    typed = (sa.cast(row[one.name], sa.JSON) if isinstance(one.type, sa.JSON) else row[one.name] for one in wanted)
    given = sa.select(*(value.label(one.name) for value, one in zip(typed, wanted, strict=True)))
    return (given if passed is None else given.where(row.owner == sa.any_(passed))).cte(f"given_{parameter}")


def _plain_type(column: sa.Column[Any]) -> Any:
    """As it travels: with no collation, and JSON as text."""
    return sa.Text() if isinstance(column.type, sa.JSON | sa.Text) else column.type


def _columns(table: sa.Table, *, updating: bool) -> list[sa.Column[Any]]:
    return [table.c[name] for name, _ in _sent(table, updating)]


def _ids(rows: Any) -> Any:
    """As an array, which Postgres works out whole before it is used, and looks up by an index."""
    return sa.func.array(sa.select(rows.c.id).correlate(None).scalar_subquery())


@cache
def _statement(shape: Shape) -> Prepared[Id]:
    guarding = _insert(sessions) if sessions.name in shape.sets else _update_session()
    guard = guarding.returning(sessions.c.id).cte("guard")
    passed, writes = _ids(guard), []
    for name in takewhile(shape.sets.__contains__, (f"turn_{index}" for index in count())):
        # What follows waits for this update, so that one turn has ended before the next becomes live.
        writes.append(_update_turn(name, passed).returning(invocations.c.session_id.label("id")).cte(f"new_{name}"))
        passed = _ids(writes[-1])
    if shape.has_omission:
        writes += hindsight.omitting(sa.select(guard.c.id).scalar_subquery())
    if shape.has_replacement:
        writes += hindsight.replacing(sa.select(guard.c.id).scalar_subquery())
    if "closed" in shape.sets:
        writes.append(host_calls.closing(_ids(_given("closed", [tables.host_calls.c.id], passed))).cte("closed"))
    if "told" in shape.sets:
        told = _given("told", tables.delegations.c["id", "due_at"], passed)
        writes.append(delegations.with_news(_is_given(tables.delegations, told), told.c.due_at).cte("told"))
    for table in TABLES.values():
        if table.name in shape.sets and table is not sessions:
            writes.append(_insert(table, passed).cte(f"new_{table.name}"))
    return Prepared(guard.select().add_cte(*writes), Id)


def _insert(table: sa.Table, passed: Any = None) -> Any:
    given = _given(table.name, _columns(table, updating=False), passed)
    statement = insert(table).from_select(given.c.keys(), given.select())
    if table in MAY_BE_STORED:
        return statement.on_conflict_do_nothing()
    if table is not nudges:
        return statement
    settled = {column.name: statement.excluded[column.name] for column in nudges.c if column.info.get("changes")}
    return statement.on_conflict_do_update(index_elements=[nudges.c.id], set_=settled)


def _is_given(table: sa.Table, given: sa.CTE) -> Any:
    """Said twice, so that no plan reads the whole table, however small that was when the plan was made."""
    return (table.c.id == given.c.id) & (table.c.id == sa.any_(_ids(given)))


def _changes(given: sa.CTE) -> dict[str, Any]:
    return {name: value for name, value in given.c.items() if name != "id"}


def _update_session() -> sa.Update:
    given = _given("session", _columns(sessions, updating=True))
    is_as_loaded = _is_given(sessions, given) & (sessions.c.version + 1 == given.c.version)
    return sessions.update().where(is_as_loaded).values(_changes(given))


def _update_turn(parameter: str, passed: Any) -> sa.Update:
    given, row = _given(parameter, _columns(invocations, updating=True), passed), invocations.c
    # Since the load, a heartbeat may have renewed the lease and `turnkeep rekey` may have encrypted the secrets anew.
    expiry = sa.case((row.lease_token == given.c.lease_token, row.lease_expires_at), else_=given.c.lease_expires_at)
    kept = {"lease_expires_at": expiry, "secrets": sa.case((given.c.secrets.is_not(None), row.secrets))}
    return invocations.update().where(_is_given(invocations, given)).values(_changes(given) | kept)
