"""Connections to Postgres that let other greenlets run, handed out in the order they were asked for."""

import select
from collections import deque
from collections.abc import Callable

import psycopg2
from gevent import monkey
from gevent.event import AsyncResult
from gevent.socket import wait_read, wait_write
from psycopg2 import extensions
from sqlalchemy.pool import ConnectionPoolEntry, Pool

from models.errors import Unavailable

CONNECT_SECONDS, QUEUE_SECONDS = 2, 5

_poll = monkey.get_original("select", "poll")


class Connection(extensions.connection):
    prepared: set[str]
    patience: float | None = CONNECT_SECONDS  # the longest silence from the server

    @property
    def is_hung_up(self) -> bool:
        """An idle connection has something to read only if the server has closed it. Cheaper than a ping."""
        if self.closed:
            return True
        poller = _poll()
        poller.register(self, select.POLLIN)
        return bool(poller.poll(0))


def wait_cooperatively(connection: extensions.connection) -> None:
    """psycopg2 calls this for every connection of the process, whoever made it."""
    patience = connection.patience if isinstance(connection, Connection) else None
    while (state := connection.poll()) != extensions.POLL_OK:
        wait = wait_read if state == extensions.POLL_READ else wait_write
        wait(connection.fileno(), patience, psycopg2.OperationalError("Postgres did not answer in time"))


def connect(url: str) -> Connection:
    connection: Connection = psycopg2.connect(
        url,
        connection_factory=Connection,
        client_encoding="utf8",
        fallback_application_name="turnkeep",
        connect_timeout=CONNECT_SECONDS,
        keepalives_idle=30,
        tcp_user_timeout=10_000,
    )
    connection.prepared = set()
    return connection


class FairPool(Pool):
    """SQLAlchemy's own lets a newcomer take a connection from under those who wait, which starves some under load."""

    def __init__(self, creator: Callable[[], Connection], size: int) -> None:
        super().__init__(creator, reset_on_return=None)
        self._idle: list[ConnectionPoolEntry | None] = [None] * size  # None is room for one that is not yet open
        self._waiting: deque[AsyncResult] = deque()

    def dispose(self) -> None:
        for entry in filter(None, self._idle):
            entry.close()

    def _do_get(self) -> ConnectionPoolEntry:
        entry = self._idle.pop() if self._idle else self._wait_for_one()
        try:
            if entry is None:
                return self._create_connection()
            if isinstance(connection := entry.dbapi_connection, Connection) and connection.is_hung_up:
                entry.invalidate()
            return entry
        except BaseException:
            self._do_return_conn(entry)
            raise

    def _do_return_conn(self, record: ConnectionPoolEntry | None) -> None:
        if self._waiting:
            self._waiting.popleft().set(record)
        else:
            self._idle.append(record)

    def _wait_for_one(self) -> ConnectionPoolEntry | None:
        self._waiting.append(handed := AsyncResult())
        try:
            handed.wait(QUEUE_SECONDS)
            if not handed.ready():
                raise Unavailable("every connection to Postgres is busy")
        except BaseException:
            if handed.ready():
                self._do_return_conn(handed.value)
            else:
                self._waiting.remove(handed)
            raise
        entry: ConnectionPoolEntry | None = handed.value
        return entry
