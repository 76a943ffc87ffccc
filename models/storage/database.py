"""Runs statements on Postgres, each autocommitted unless it is inside transaction()."""

import math
import time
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
from models.domain.tenants import being_erased
from models.errors import CannotWrite, Conflict, Unavailable
from models.storage.connections import Connection, Connector, wait_cooperatively
from models.storage.pool import FairPool
from models.storage.queries import Prepared, Query

T = TypeVar("T")

# How long a statement may take: any, and the prepared ones, which touch few rows.
SLOW_SECONDS, QUICK_SECONDS = 60, 3
# After Postgres refuses a write: how long that is taken to hold, and how old a connection must be to be replaced.
REFUSAL_SECONDS = 3
# A plan outlives the table size that it was made for, so it must never scan or sort a table that was small.
BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off; "
# The constraints that decide between racing requests. To break any other is a bug, and is not tried again.
RACES = {
    "one_agent_a_key",
    "one_session_a_key",
    "one_turn_a_key",
    "one_schedule_a_key",
    "one_current_provider_key",
    "specs_digest_key",
    "invocations_spec_id_fkey",
    "forks_pkey",
    "chats_pkey",
    "receipts_pkey",
    "media_pkey",
    "media_session_id_fkey",
    "media_links_holder_id_fkey",
}


class DatabaseFault(Exception):
    """A statement failed. Only the error's first line is kept, since the rest can quote a user's text."""


class Database:
    def __init__(self, url: str, connections: int, patience: float = SLOW_SECONDS) -> None:
        self._patience, self._refused_at, self._refusal = patience, -math.inf, ""
        self._pool = FairPool(partial(Connector(url).connect, QUICK_SECONDS), connections)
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
            extensions.set_wait_callback(wait_cooperatively)

    def stop(self) -> None:
        self._pool.dispose()

    @property
    def write_refusal(self) -> str | None:
        """Why Postgres has just refused a write of this process, if it has."""
        return self._refusal if time.monotonic() < self._refused_at + REFUSAL_SECONDS else None

    def require_writable(self) -> None:
        if self.execute(sa.select(sa.true()).where(sa.func.current_setting("transaction_read_only") == "on")):
            raise CannotWrite("Postgres is read-only")
        if self.write_refusal:
            raise CannotWrite(self.write_refusal)

    def all(self, query: Query[T], **parameters: Any) -> list[T]:
        if isinstance(query, Prepared) and not self._in_transaction.get():
            with self._connection(QUICK_SECONDS) as connection:
                rows = _run_prepared(connection, query, parameters)
        else:
            with self._connection(self._patience) as connection:
                rows = connection.execute(query.statement, parameters).all()
        return [query.decode(row[0]) for row in rows]

    def first(self, query: Query[T], **parameters: Any) -> T | None:
        return next(iter(self.all(query, **parameters)), None)

    def execute(self, statement: sa.Executable) -> int:
        """Counts the rows that it touched."""
        with self._connection(self._patience) as connection:
            return connection.execute(statement).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes the statements inside one transaction, which a frozen process cannot hold open."""
        if self._in_transaction.get():
            yield
            return
        with self._connection(self._patience) as connection:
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
                driver = _driver(connection)
                driver.patience = patience
                try:
                    yield connection
                except sa.exc.DBAPIError as error:
                    is_old = time.monotonic() > driver.opened_at + REFUSAL_SECONDS
                    if is_old and isinstance(error.orig, errors.ReadOnlySqlTransaction):
                        connection.invalidate()  # the next may reach the new primary
                    raise
        except sa.exc.DBAPIError as error:
            if isinstance(ours := _in_our_terms(error), CannotWrite):
                self._refused_at, self._refusal = time.monotonic(), str(ours)
            raise ours from None


def _driver(connection: sa.Connection) -> Connection:
    driver = connection.connection.dbapi_connection
    assert isinstance(driver, Connection)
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
    if cause.diag.constraint_name == "not_during_erasure":
        return being_erased()
    if isinstance(cause, errors.ReadOnlySqlTransaction | errors.DiskFull):
        return CannotWrite(reason)
    is_this_statements = isinstance(cause, errors.ProgramLimitExceeded | errors.StatementTooComplex)
    if error.connection_invalidated or (isinstance(cause, psycopg2.OperationalError) and not is_this_statements):
        return Unavailable(reason)
    return DatabaseFault(f"{type(cause).__name__}: {reason}")
