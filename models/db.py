"""Runs SQLAlchemy Core statements, autocommitted, and decodes their rows into typed records."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

import msgspec
import psycopg2
import sqlalchemy as sa
from psycopg2 import errors, extensions
from sqlalchemy.dialects.postgresql.psycopg2 import PGDialect_psycopg2 as Dialect

from models.errors import Conflict, Unavailable
from models.pool import Connection, Pool
from models.settings import settings

T = TypeVar("T")

NOW = sa.func.clock_timestamp(type_=sa.DateTime(timezone=True))
# How long Postgres may stay silent: on any statement, and on the prepared ones, which touch few rows.
SLOW_SECONDS, QUICK_SECONDS = 60, 4

_transaction: ContextVar[Connection | None] = ContextVar("transaction", default=None)


@cache
def _pool() -> Pool:
    return Pool(settings().database_connections)


@contextmanager
def _connection(patience: float = SLOW_SECONDS) -> Iterator[Connection]:
    if held := _transaction.get():
        yield held
        return
    try:
        connection = _pool().take()
    except psycopg2.Error as error:
        raise Unavailable(str(error).strip()) from None
    connection.patience = patience
    try:
        yield connection
    except (errors.UniqueViolation, errors.ForeignKeyViolation, errors.TransactionRollbackError):
        raise Conflict from None
    except (psycopg2.Error, OSError) as error:
        # Only the first line: the rest can quote the statement, and with it a user's text.
        reason = str(error).partition("\n")[0]
        if connection.closed or isinstance(error, psycopg2.OperationalError | errors.ReadOnlySqlTransaction):
            connection.close()
            raise Unavailable(reason) from None
        raise type(error)(reason) from None
    finally:
        _pool().give_back(connection)


@contextmanager
def transaction() -> Iterator[None]:
    """Makes the statements inside one transaction, which a frozen process cannot hold open."""
    if _transaction.get():
        yield
        return
    with _connection() as connection:
        cursor, token = connection.cursor(), _transaction.set(connection)
        try:
            cursor.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'")
            yield
            cursor.execute("COMMIT")
        finally:
            _transaction.reset(token)
            if not connection.closed and connection.get_transaction_status() != extensions.TRANSACTION_STATUS_IDLE:
                cursor.execute("ROLLBACK")


def execute(statement: sa.ClauseElement) -> int:
    """Runs a statement and counts the rows it touched."""
    compiled = statement.compile(dialect=Dialect(), compile_kwargs={"render_postcompile": True})
    with _connection() as connection:
        cursor = connection.cursor()
        cursor.execute(str(compiled), compiled.params)
        return cursor.rowcount


class Query(Generic[T]):
    """A statement whose rows travel as JSON and arrive as `row`."""

    _patience = SLOW_SECONDS

    def __init__(self, statement: Any, row: type[T]) -> None:
        self._statement = sa.select(sa.cast(sa.func.row_to_json(statement.cte("result").table_valued()), sa.Text))
        self._decode = msgspec.json.Decoder(row).decode

    def all(self, **parameters: Any) -> list[T]:
        with _connection(self._patience) as connection:
            return [self._decode(row) for (row,) in self._run(connection, parameters).fetchall()]

    def first(self, **parameters: Any) -> T | None:
        return next(iter(self.all(**parameters)), None)

    @cached_property
    def _compiled(self) -> Any:
        return self._statement.compile(dialect=Dialect())

    def _run(self, connection: Connection, parameters: dict[str, Any]) -> Any:
        cursor, expanded = connection.cursor(), self._compiled.construct_expanded_state(parameters)
        cursor.execute(expanded.statement, expanded.parameters)
        return cursor


class Prepared(Query[T]):
    """A query that Postgres plans once a connection, for the statements that every turn runs."""

    _patience = QUICK_SECONDS
    # A plan outlives the table size it was made for, so it must never be a scan of a table that was small.
    _BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; "

    @cached_property
    def _plan(self) -> tuple[str, str, dict[str, Any]]:
        compiled = self._statement.compile(dialect=Dialect(paramstyle="numeric_dollar"))
        name = "turnkeep_" + hashlib.sha256(str(compiled).encode()).hexdigest()[:24]
        arguments = ", ".join(f"%({parameter})s" for parameter in compiled.positiontup or ())
        constants = {key: bind.value for bind, key in compiled.bind_names.items() if not bind.required}
        return f"PREPARE {name} AS {compiled}; ", f"EXECUTE {name}({arguments})", constants

    def _run(self, connection: Connection, parameters: dict[str, Any]) -> Any:
        if _transaction.get():
            return super()._run(connection, parameters)
        prepare, call, constants = self._plan
        cursor, known = connection.cursor(), call in connection.prepared
        connection.prepared.add(call)
        try:
            cursor.execute(self._BY_INDEX + ("" if known else prepare) + call, constants | parameters)
        except (errors.InvalidSqlStatementName, errors.DuplicatePreparedStatement):
            # A transaction pooler gave us another server connection. Names are digests, so none is ever wrong.
            if known:
                connection.prepared.discard(call)
            return super()._run(connection, parameters)
        return cursor


class Id(msgspec.Struct):
    id: str


class Count(msgspec.Struct):
    count: int


def text(name: str) -> sa.ColumnElement[str]:
    """A named parameter of a prepared query."""
    return sa.cast(sa.bindparam(name), sa.Text)


def number(name: str) -> sa.ColumnElement[int]:
    return sa.cast(sa.bindparam(name), sa.BigInteger)


def array_of(rows: sa.Select[Any], table: sa.Table) -> sa.Function[Any]:
    """The rows that a query selects from `table`, in its order, as one column of an outer query."""
    return sa.func.array(rows.with_only_columns(table.table_valued()).scalar_subquery())
