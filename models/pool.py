"""Connections to Postgres, handed out in the order they were asked for.

SQLAlchemy's pool lets a newcomer take a connection from under those who wait, which starves some under load.
"""

import select
from collections import deque

import psycopg2
from gevent import monkey
from gevent.event import AsyncResult
from gevent.socket import wait_read, wait_write
from psycopg2 import extensions

from models.errors import Unavailable
from models.settings import settings

CONNECT_SECONDS, QUEUE_SECONDS = 2, 5

_poll = monkey.get_original("select", "poll")


class Connection(extensions.connection):
    prepared: set[str]
    patience: float = CONNECT_SECONDS  # the longest silence from the server

    @property
    def is_hung_up(self) -> bool:
        """An idle connection has something to read only if the server has closed it. Cheaper than a ping."""
        if self.closed:
            return True
        poller = _poll()
        poller.register(self, select.POLLIN)
        return bool(poller.poll(0))


def _wait(connection: Connection) -> None:
    """Lets other greenlets run while psycopg2 waits."""
    while (state := connection.poll()) != extensions.POLL_OK:
        wait = wait_read if state == extensions.POLL_READ else wait_write
        wait(connection.fileno(), connection.patience, psycopg2.OperationalError("Postgres did not answer in time"))


def connect() -> Connection:
    if monkey.is_module_patched("socket"):
        extensions.set_wait_callback(_wait)
    connection: Connection = psycopg2.connect(
        settings().database_url,
        connection_factory=Connection,
        client_encoding="utf8",
        fallback_application_name="turnkeep",
        connect_timeout=CONNECT_SECONDS,
        keepalives_idle=30,
        tcp_user_timeout=10_000,
    )
    connection.prepared = set()
    return connection


class Pool:
    def __init__(self, size: int) -> None:
        self._idle: list[Connection | None] = [None] * size  # None is room for one that is not yet open
        self._waiting: deque[AsyncResult] = deque()

    def take(self) -> Connection:
        connection = self._idle.pop() if self._idle else self._wait_for_one()
        if connection and not connection.is_hung_up:
            return connection
        try:
            connection = connect()
            connection.autocommit = True
        except BaseException:
            self.give_back(None)
            raise
        return connection

    def give_back(self, connection: Connection | None) -> None:
        if self._waiting:
            self._waiting.popleft().set(connection)
        else:
            self._idle.append(connection)

    def _wait_for_one(self) -> Connection | None:
        self._waiting.append(handed := AsyncResult())
        try:
            handed.wait(QUEUE_SECONDS)
            if not handed.ready():
                raise Unavailable("every connection to Postgres is busy")
        except BaseException:
            if handed.ready():
                self.give_back(handed.value)
            else:
                self._waiting.remove(handed)
            raise
        return handed.value
