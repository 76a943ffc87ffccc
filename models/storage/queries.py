"""Statements whose rows travel as JSON and arrive as typed records, and the pieces that they are built from."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, cached_property
from typing import Any, Generic, NamedTuple, TypeVar, cast

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects import postgresql
from sqlalchemy.sql import visitors

from models.codec import Json, decoder
from models.domain.scope import Scope
from models.storage.tables import Time, api_keys, sessions

T = TypeVar("T")

ONE = sa.literal_column("1", sa.Integer)
NOW = sa.func.clock_timestamp(type_=sa.DateTime(timezone=True))
IS_KEY_ACTIVE = api_keys.c.revoked_at.is_(None), api_keys.c.expires_at.is_(None) | (api_keys.c.expires_at > NOW)


class Query(Generic[T]):
    def __init__(self, statement: Any, row: type[T]) -> None:
        self.statement = sa.select(sa.cast(sa.func.row_to_json(statement.cte("result").table_valued()), sa.Text))
        self.decode: Callable[[str], T] = _decoder(cast(Any, row))


_decoder = cache(decoder)


class Plan(NamedTuple):
    prepare: str
    execute: str
    unprepared: str
    constants: Json


class Prepared(Query[T]):
    """A query that Postgres plans once a connection, for the statements that every turn runs."""

    @cached_property
    def plan(self) -> Plan:
        compiled = self.statement.compile(dialect=postgresql.psycopg2.dialect(paramstyle="numeric_dollar"))
        # By its digest, so that behind a pooler a name can be missing but never wrong.
        name = "turnkeep_" + hashlib.sha256(str(compiled).encode()).hexdigest()[:24]
        arguments = ", ".join(f"%({parameter})s" for parameter in compiled.positiontup or ())
        constants = {key: bind.value for bind, key in compiled.bind_names.items() if not bind.required}
        unprepared = str(self.statement.compile(dialect=postgresql.psycopg2.dialect()))
        return Plan(f"PREPARE {name} AS {compiled}; ", f"EXECUTE {name}({arguments})", unprepared, constants)


class Answer(Struct, Generic[T]):
    id: str
    found: T


class Lookup(Prepared[Answer[T]]):
    """A read of at most one row, which takes its parameters as rows so that many callers can share it."""

    def __init__(self, statement: sa.Select[Any], row: type[T]) -> None:
        names: set[str] = set()

        def from_ask(element: Any, **_: Any) -> Any:
            if isinstance(element, sa.BindParameter) and element.required:
                names.add(element.key)
                return sa.literal_column(f'ask."{element.key}"')

        # The limit keeps it a probe for each ask. As a join, it might be planned to read a whole table.
        found = cast(Any, visitors.replacement_traverse(statement, {}, from_ask)).limit(ONE).lateral("found")
        asks = rows_in("asks", [sa.column(name, sa.Text) for name in ("ask_id", *sorted(names))], "ask")
        answers = sa.select(asks.c.ask_id.label("id"), found.table_valued().label("found"))
        super().__init__(answers.join_from(asks, found, sa.true()), Answer[row])  # type: ignore[valid-type]


class Id(Struct):
    id: str


class Place(NamedTuple):
    """Of the last item on a page."""

    created_at: datetime
    id: str


class Count(Struct):
    count: int


class Clock(Struct):
    now: datetime


CLOCK = Query(sa.select(NOW.label("now")), Clock)


def text(name: str) -> sa.ColumnElement[str]:
    """A named parameter of a prepared query."""
    return sa.cast(sa.bindparam(name), sa.Text)


def texts(name: str) -> sa.ColumnElement[Sequence[str]]:
    return sa.cast(sa.bindparam(name), postgresql.ARRAY(sa.Text))


def number(name: str) -> sa.ColumnElement[int]:
    return sa.cast(sa.bindparam(name), sa.BigInteger)


def moment(name: str) -> sa.ColumnElement[datetime]:
    return sa.cast(sa.bindparam(name), Time)


def later(name: str) -> sa.ColumnElement[datetime]:
    """Than now, by the interval of this name."""
    return NOW + sa.cast(sa.bindparam(name), sa.Interval)


def rows_in(parameter: str, columns: list[sa.ColumnClause[Any]], name: str) -> Any:
    """A parameter that holds a JSON array of objects, as a table."""
    source = sa.func.json_to_recordset(sa.cast(text(parameter), sa.JSON))
    return source.table_valued(*columns).render_derived(name, with_types=True)


def array_of(rows: sa.Select[Any], table: sa.Table) -> sa.Function[Any]:
    """The rows that a query selects from `table`, in its order, as one column of an outer query."""
    return sa.func.array(rows.with_only_columns(table.table_valued()).scalar_subquery())


def whole(table: Any, name: str, *conditions: Any) -> sa.Label[Any]:
    """The one row of `table` that meets the conditions, as a column of an outer query."""
    return sa.select(table.table_valued()).where(*conditions).correlate_except(table).scalar_subquery().label(name)


def visible_rows(scope: Scope, table: sa.Table) -> sa.Select[Any]:
    """Selects the rows of `table` that a caller sees."""
    query = sa.select(table).where(table.c.app_id == scope.app_id)
    if scope.tenant_key is not None:
        query = query.where(table.c.tenant_key == scope.tenant_key)
    if scope.session_id is not None:
        query = query.where(table.c["id" if table is sessions else "session_id"] == scope.session_id)
    return query


def page_of(
    query: sa.Select[Any], table: sa.Table, after: Place | None, limit: int | None, *, newest: bool = True
) -> Any:
    order = table.c.created_at, table.c.id
    if after:
        query = query.where(sa.tuple_(*order) < tuple(after) if newest else sa.tuple_(*order) > tuple(after))
    return query.order_by(*(column.desc() if newest else column for column in order)).limit(limit)
