"""Runs statements on Postgres, each autocommitted unless it is inside transaction()."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, TypeVar

import psycopg2
import sqlalchemy as sa
from gevent import monkey
from psycopg2 import errors, extensions

from models.codec import Json, dumps
from models.domain.tenants import being_erased
from models.errors import CannotWrite, Conflict, Locked, Unavailable
from models.storage.connections import Connection, Connector, wait_cooperatively
from models.storage.convoys import Convoys, Rows
from models.storage.pool import FairPool
from models.storage.queries import CLOCK, Lookup, Plan, Prepared, Query

T = TypeVar("T")

# How long a statement may take: any, and the prepared ones, which touch few rows.
SLOW_SECONDS, QUICK_SECONDS = 60, 3
# After Postgres refuses a write: how long that is taken to hold, and how old a connection must be to be replaced.
REFUSAL_SECONDS = 3
# A plan outlives the table size that it was made for, so it must never scan or sort a table that was small.
BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off; "
IMPATIENT = "SET LOCAL lock_timeout = '50ms'; "  # for a convoy, whose other riders have no need to wait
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
        self._convoys: Convoys | None = None
        self._lookups = count()

    def start(self) -> None:
        if monkey.is_module_patched("socket"):
            extensions.set_wait_callback(wait_cooperatively)
            self._convoys = Convoys(self._for_riders)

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

    def now(self) -> datetime:
        return self.all(CLOCK)[0].now

    def all(self, query: Query[T], **parameters: Any) -> list[T]:
        return self._all(query, parameters, BY_INDEX)

    def together(self, query: Prepared[T], id: str, rows: Rows) -> T | None:
        """For a statement that takes sets of rows, and gives at most one result for each caller's `id`."""
        if self._convoys and not self._in_transaction.get():
            return self._convoys.ride(query, id, rows)
        return next(iter(self._for_riders(query, [rows])), None)

    def look_up(self, query: Lookup[T], **parameters: str | int | None) -> T | None:
        id = str(next(self._lookups))
        answer = self.together(query, id, {"asks": dumps(parameters | {"ask_id": id})})
        return answer.found if answer else None

    def _for_riders(self, query: Prepared[T], riders: Sequence[Rows]) -> list[T]:
        parameters = {name: f"[{','.join(rows[name] for rows in riders)}]" for name in riders[0]}
        return self._all(query, parameters, BY_INDEX + IMPATIENT if len(riders) > 1 else BY_INDEX)

    def _all(self, query: Query[T], parameters: Json, preamble: str) -> list[T]:
        if isinstance(query, Prepared) and not self._in_transaction.get():
            rows = self._prepared(query, parameters, preamble)
        else:
            with self._connection(self._patience) as connection:
                rows = connection.execute(query.statement, parameters).all()
        return [query.decode(row[0]) for row in rows]

    def _prepared(self, query: Prepared[Any], parameters: Json, preamble: str) -> Sequence[Any]:
        """On the driver itself, since its SQL is ready and SQLAlchemy would only add to every turn."""
        try:
            with closing(self._pool.connect()) as pooled:
                connection = _driver(pooled)
                connection.patience = QUICK_SECONDS
                try:
                    return _run_prepared(connection, query.plan, parameters, preamble)
                except BaseException as error:
                    if not _is_fit_after(connection, error):
                        pooled.invalidate()
                    raise
        except psycopg2.Error as error:
            raise self._in_our_terms(error, is_disconnected=error.pgcode is None) from None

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
                driver = _driver(connection.connection)
                driver.patience = patience
                try:
                    yield connection
                except sa.exc.DBAPIError as error:
                    if not _is_fit_after(driver, error.orig):
                        connection.invalidate()
                    raise
        except sa.exc.DBAPIError as error:
            raise self._in_our_terms(error.orig, is_disconnected=error.connection_invalidated) from None

    def _in_our_terms(self, error: BaseException | None, *, is_disconnected: bool) -> Exception:
        if isinstance(ours := _in_our_terms(error, is_disconnected), CannotWrite):
            self._refused_at, self._refusal = time.monotonic(), str(ours)
        return ours


def _driver(pooled: sa.PoolProxiedConnection) -> Connection:
    assert isinstance(pooled.dbapi_connection, Connection)
    return pooled.dbapi_connection


def _is_fit_after(connection: Connection, error: BaseException | None) -> bool:
    """Only if Postgres has answered. One that is read-only is given up, since the next may reach the new primary."""
    if isinstance(error, errors.ReadOnlySqlTransaction):
        return time.monotonic() < connection.opened_at + REFUSAL_SECONDS
    return isinstance(error, psycopg2.Error) and bool(error.pgcode) and not connection.closed


def _run_prepared(connection: Connection, plan: Plan, parameters: Json, preamble: str) -> Sequence[Any]:
    is_known, cursor = plan.execute in connection.prepared, connection.cursor()
    connection.prepared.add(plan.execute)
    try:
        cursor.execute(preamble + ("" if is_known else plan.prepare) + plan.execute, plan.constants | parameters)
    except (errors.InvalidSqlStatementName, errors.DuplicatePreparedStatement):
        # A transaction pooler gave us another server connection.
        if is_known:
            connection.prepared.discard(plan.execute)
        cursor.execute(preamble + plan.unprepared, plan.constants | parameters)
    return cursor.fetchall()


def _in_our_terms(cause: BaseException | None, is_disconnected: bool) -> Exception:
    assert isinstance(cause, psycopg2.Error)
    reason = str(cause).strip().partition("\n")[0]
    if cause.diag.constraint_name in RACES or isinstance(cause, errors.TransactionRollbackError):
        return Conflict()
    if cause.diag.constraint_name == "not_during_erasure":
        return being_erased()
    if isinstance(cause, errors.ReadOnlySqlTransaction | errors.DiskFull):
        return CannotWrite(reason)
    if isinstance(cause, errors.LockNotAvailable):
        return Locked(reason)
    is_this_statements = isinstance(cause, errors.ProgramLimitExceeded | errors.StatementTooComplex)
    if is_disconnected or (isinstance(cause, psycopg2.OperationalError) and not is_this_statements):
        return Unavailable(reason)
    return DatabaseFault(f"{type(cause).__name__}: {reason}")
