"""Writes a Change in one statement, which does nothing unless the Session is still as it was loaded."""

from collections import defaultdict
from functools import cache
from typing import Any

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy.dialects.postgresql import insert

from models import db, media, records, tables
from models.change import Change
from models.codec import Json, dumps
from models.errors import Conflict
from models.tables import compactions, invocations, messages, sessions

TABLES: dict[type, sa.Table] = {
    records.Agent: tables.agents,
    records.SpecSnapshot: tables.specs,
    records.Session: sessions,
    records.Turn: invocations,
    records.Message: messages,
    records.Transition: tables.transitions,
    records.Nudge: tables.nudges,
    records.Delivery: tables.deliveries,
    records.ModelCall: tables.model_calls,
    records.Summary: tables.compactions,
    records.Discovery: tables.discoveries,
}
# What an update may write; for nudges, what a second row with the same key replaces.
MUTABLE = {
    "sessions": "agent_id metadata usage version sequence revision accepted_sequence epoch expires_at updated_at",
    "invocations": "status stop_reason error usage attempt progress lease_token lease_expires_at attend_at"
    " last_sequence deadline_at updated_at ended_at",
    "nudges": "status message_sequence settled_at",
}


def commit(change: Change) -> None:
    session = change.session
    session.version += 1
    parameters: Json = {}
    inserts: defaultdict[str, list[Json]] = defaultdict(list)
    for row in (*change.rows, *filter(None, [change.admitted_turn])):
        inserts[TABLES[type(row)].name].append(_columns(row))
    if session.version == 1:
        inserts["sessions"].append(_columns(session))
    else:
        parameters["session"] = dumps(_columns(session, updating=True))
    if change.loaded_turn and change.loaded_turn != change.before.turn:
        parameters["turn"] = dumps(_columns(change.loaded_turn, updating=True))
    if omission := change.omission:
        parameters |= {"omit_from": omission.from_sequence, "spares_input": omission.spares_input}
    parameters |= {name: dumps(rows) for name, rows in inserts.items()}
    with media.stored_with_commit(session.id, change.media):
        if not _statement(frozenset(parameters)).all(**parameters):
            raise Conflict


@cache
def _layout(table: sa.Table, updating: bool) -> list[tuple[str, bool]]:
    """The columns to send, and whether each holds JSON."""
    names = ["id", *MUTABLE[table.name].split()] if updating else [c.name for c in table.c if not c.computed]
    return [(name, isinstance(table.c[name].type, sa.JSON)) for name in names]


def _columns(row: Struct, updating: bool = False) -> Json:
    """JSON columns travel as strings, since Postgres refuses to take JSON apart if it holds a NUL."""
    values = structs.asdict(row)
    return {
        name: dumps(value) if is_json else value
        for name, is_json in _layout(TABLES[type(row)], updating)
        if (value := values[name]) is not None
    }


def _unpack(parameter: str, table: sa.Table, updating: bool) -> dict[str, Any]:
    """The columns of the row or rows in a parameter."""
    layout = _layout(table, updating)
    types = {name: sa.Text() if is_json else type(table.c[name].type)() for name, is_json in layout}
    types |= {name: tables.Time for name, kind in types.items() if isinstance(kind, sa.DateTime)}
    function = sa.func.json_to_record if updating else sa.func.json_to_recordset
    source = function(sa.cast(db.text(parameter), sa.JSON)).table_valued(*map(sa.column, types, types.values()))
    given = source.render_derived(f"given_{parameter}", with_types=True).c
    return {name: sa.cast(given[name], sa.JSON) if is_json else given[name] for name, is_json in layout}


def _insert(table: sa.Table, *conditions: Any) -> Any:
    given = _unpack(table.name, table, updating=False)
    statement = insert(table).from_select(list(given), sa.select(*given.values()).where(*conditions))
    if table.name in MUTABLE and table not in (sessions, invocations):
        replaced = {name: statement.excluded[name] for name in MUTABLE[table.name].split()}
        return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=replaced)
    return statement


@cache
def _statement(parts: frozenset[str]) -> db.Prepared[db.Id]:
    if "session" in parts:
        given = _unpack("session", sessions, updating=True)
        unchanged = (sessions.c.id == given.pop("id")) & (sessions.c.version + 1 == given["version"])
        first = sessions.update().where(unchanged).values(given)
    else:
        first = _insert(sessions)
    guard = first.returning(sessions.c.id).cte("guard")
    passed, writes = sa.exists(guard.select()), []
    if "turn" in parts:
        given = _unpack("turn", invocations, updating=True)
        # A heartbeat may have renewed the lease since the load, so only a new token brings its own expiry.
        kept = (invocations.c.lease_token == given["lease_token"], invocations.c.lease_expires_at)
        given["lease_expires_at"] = sa.case(kept, else_=given["lease_expires_at"])
        given["secrets"] = sa.case((given["ended_at"].is_(None), invocations.c.secrets))  # likewise re-encrypted
        update = invocations.update().where(invocations.c.id == given.pop("id"), passed).values(given)
        # What follows waits for this update, so that a replaced turn has ended before its successor is inserted.
        passed = sa.exists(update.returning(invocations.c.id).cte("turn").select())
        writes.append(sa.select(passed).cte("turn_written"))
    if "omit_from" in parts:
        writes += _omissions(sa.select(guard.c.id).scalar_subquery())
    inserted = [table for table in TABLES.values() if table.name in parts and table is not sessions]
    writes += [_insert(table, passed).cte(f"new_{table.name}") for table in inserted]
    return db.Prepared(guard.select().add_cte(*writes), db.Id)


def _omissions(session_id: sa.ScalarSelect[str]) -> list[sa.CTE]:
    """Marks the messages. A summary that holds work which must be forgotten goes with them."""
    start, spares_input = db.number("omit_from"), sa.cast(sa.bindparam("spares_input"), sa.Boolean)
    omitted = messages.update().values(omitted=sa.true())
    omitted = omitted.where(
        messages.c.session_id == session_id, messages.c.sequence >= start, ~spares_input | (messages.c.role != "user")
    )
    outdated = compactions.delete().where(
        compactions.c.session_id == session_id, compactions.c.through_sequence >= start
    )
    return [omitted.cte("omitted"), outdated.cte("outdated")]
