"""Runs statements on Postgres, each autocommitted unless it is inside transaction()."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import psycopg2
import sqlalchemy as sa
from gevent import monkey
from psycopg2 import errors, extensions

from models.codec import Json
from models.errors import Conflict, Unavailable
from models.storage import pool
from models.storage.queries import Prepared, Query

T = TypeVar("T")

# How long Postgres may stay silent: on any statement, and on the prepared ones, which touch few rows.
SLOW_SECONDS, QUICK_SECONDS = 60, 4
# A plan outlives the table size that it was made for, so it must never be a scan of a table that was small.
BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; "
# The constraints that decide between racing requests. To break any other is a bug, and is not tried again.
RACES = {
    "one_agent_a_key",
    "one_session_a_key",
    "one_turn_a_key",
    "one_current_provider_key",
    "specs_digest_key",
    "invocations_spec_id_fkey",
}


class DatabaseFault(Exception):
    """A statement failed. Only the error's first line is kept, since the rest can quote a user's text."""


class Database:
    def __init__(self, url: str, connections: int) -> None:
        self._pool = pool.FairPool(partial(pool.connect, url), connections)
        self.engine = sa.create_engine(
            "postgresql+psycopg2://",
            pool=self._pool,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            use_native_hstore=False,
        )
        self._in_transaction: ContextVar[sa.Connection | None] = ContextVar("transaction", default=None)

    def start(self) -> None:
        if monkey.is_module_patched("socket"):
            extensions.set_wait_callback(pool.wait_cooperatively)

    def stop(self) -> None:
        self._pool.dispose()

    def all(self, query: Query[T], **parameters: Any) -> list[T]:
        if isinstance(query, Prepared) and not self._in_transaction.get():
            with self._connection(QUICK_SECONDS) as connection:
                rows = _run_prepared(connection, query, parameters)
        else:
            with self._connection(SLOW_SECONDS) as connection:
                rows = connection.execute(query.statement, parameters).all()
        return [query.decode(row[0]) for row in rows]

    def first(self, query: Query[T], **parameters: Any) -> T | None:
        return next(iter(self.all(query, **parameters)), None)

    def execute(self, statement: sa.Executable) -> int:
        """Counts the rows that it touched."""
        with self._connection(SLOW_SECONDS) as connection:
            return connection.execute(statement).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes the statements inside one transaction, which a frozen process cannot hold open."""
        if self._in_transaction.get():
            yield
            return
        with self._connection(SLOW_SECONDS) as connection:
            token = self._in_transaction.set(connection)
            try:
                with connection.execution_options(isolation_level="READ COMMITTED").begin():
                    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5s'")
                    yield
            finally:
                self._in_transaction.reset(token)

    @contextmanager
    def _connection(self, patience: float) -> Iterator[sa.Connection]:
        try:
            if held := self._in_transaction.get():
                yield held
                return
            with self.engine.connect() as connection:
                _driver(connection).patience = patience
                try:
                    yield connection
                except sa.exc.DBAPIError as error:
                    if isinstance(error.orig, errors.ReadOnlySqlTransaction):  # the next may reach the new primary
                        connection.invalidate()
                    raise
        except sa.exc.DBAPIError as error:
            raise _in_our_terms(error) from None


def _driver(connection: sa.Connection) -> pool.Connection:
    driver = connection.connection.dbapi_connection
    assert isinstance(driver, pool.Connection)
    return driver


def _run_prepared(connection: sa.Connection, query: Prepared[Any], parameters: Json) -> Sequence[Any]:
    plan, prepared = query.plan, _driver(connection).prepared
    is_known = plan.execute in prepared
    prepared.add(plan.execute)
    statement = BY_INDEX + ("" if is_known else plan.prepare) + plan.execute
    try:
        return connection.exec_driver_sql(statement, plan.constants | parameters).all()
    except sa.exc.DBAPIError as error:
        if not isinstance(error.orig, errors.InvalidSqlStatementName | errors.DuplicatePreparedStatement):
            raise
    # A transaction pooler gave us another server connection.
    if is_known:
        prepared.discard(plan.execute)
    return connection.execute(query.statement, parameters).all()


def _in_our_terms(error: sa.exc.DBAPIError) -> Exception:
    cause = error.orig
    assert isinstance(cause, psycopg2.Error)
    reason = str(cause).strip().partition("\n")[0]
    if cause.diag.constraint_name in RACES or isinstance(cause, errors.TransactionRollbackError):
        return Conflict()
    if error.connection_invalidated or isinstance(cause, psycopg2.OperationalError | errors.ReadOnlySqlTransaction):
        return Unavailable(reason)
    return DatabaseFault(f"{type(cause).__name__}: {reason}")
