"""Connections to Postgres, handed out in the order they were asked for."""

from collections import deque
from collections.abc import Callable

from gevent.event import AsyncResult
from sqlalchemy.pool import ConnectionPoolEntry, Pool

from models.errors import Unavailable
from models.storage.connections import Connection

QUEUE_SECONDS = 5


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
