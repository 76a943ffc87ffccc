"""Redis: one sender and one subscriber a process, neither of which ever blocks a caller."""

import time
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any

import gevent
import redis
import structlog
from gevent.event import Event

from models.codec import encode
from models.settings import settings
from tasks import wake_ups
from tasks.signals import Notice, Preview

log = structlog.get_logger()

STREAMS, STOPS = "streams", "stops"
RECONNECT_SECONDS, SILENCE_SECONDS = 0.5, 5
BUSY_PAUSE_SECONDS = 0.003  # lets the next batch fill, once several Sessions are talking at once
MAX_COMMANDS, BATCH = 100_000, 500
REDIS_ERRORS = (redis.RedisError, OSError)


@cache
def client() -> redis.Redis:
    options = {"protocol": 2, "socket_connect_timeout": 1, "socket_timeout": 1, "retry": None}
    return redis.Redis.from_url(settings().redis_url, **options)


@cache
def _channel(name: str) -> str:
    """Channels are shared by all of a server's databases, so the name says which one."""
    return f"turnkeep:{client().connection_pool.connection_kwargs.get('db', 0)}:{name}"


def _connection() -> Any:
    pool = client().connection_pool
    return pool.connection_class(**pool.connection_kwargs | {"socket_timeout": SILENCE_SECONDS})


class Sender:
    """Whatever is queued during one round trip leaves together in the next, so load batches itself."""

    def __init__(self) -> None:
        self.signals: list[Preview | Notice] = []
        self.commands: deque[tuple[str, str, bytes]] = deque(maxlen=MAX_COMMANDS)
        self.has_work, self.is_idle = Event(), Event()
        self.is_idle.set()
        self._last_preview: dict[str, Preview] = {}
        self._connection = _connection()
        gevent.spawn(self._run)

    def preview(self, preview: Preview) -> None:
        last = self._last_preview.get(preview.invocation_id)
        if last and preview.continues(last):
            last.text += preview.text
        else:
            self._last_preview[preview.invocation_id] = preview
            self.signal(preview)

    def signal(self, signal: Preview | Notice) -> None:
        self.signals.append(signal)
        self._start()

    def stop(self, lease_token: str) -> None:
        self.commands.append(("PUBLISH", _channel(STOPS), lease_token.encode()))
        self._start()

    def wake(self, task: str, *ids: str) -> None:
        self.commands.append(("LPUSH", wake_ups.QUEUES[task], wake_ups.message(task, *ids)))
        self._start()

    def _start(self) -> None:
        self.is_idle.clear()
        self.has_work.set()

    def _run(self) -> None:
        failures = 0
        while self.has_work.wait():
            self.has_work.clear()
            try:
                self._send()
                failures = 0
            except Exception as error:
                failures += 1
                if failures == 2:  # the first may be only a stale connection
                    log.warning("cannot publish to Redis", error=str(error))
                self._connection.disconnect()
                gevent.sleep(RECONNECT_SECONDS if failures > 1 else 0)
            if self.commands:
                self.has_work.set()
            elif not self.has_work.is_set():
                self.is_idle.set()

    def _send(self) -> None:
        """Signals are dropped on failure, since streams recover from Postgres. Commands are kept for the next try."""
        signals, self.signals = self.signals, []
        self._last_preview.clear()
        commands = [self.commands.popleft() for _ in range(min(len(self.commands), BATCH))]
        batch = [("PUBLISH", _channel(STREAMS), encode(signals))] * bool(signals) + commands
        try:
            self._connection.send_packed_command(self._connection.pack_commands(batch), check_health=False)
            for _ in batch:
                self._connection.read_response()
        except Exception:
            self.commands.extendleft(reversed(commands))
            raise
        if len(signals) > 1 and signals[0].session_id != signals[-1].session_id:
            gevent.sleep(BUSY_PAUSE_SECONDS)


sender = cache(Sender)


def flush(seconds: float = 2) -> None:
    """Before a process exits."""
    sender().is_idle.wait(seconds)


def listen(channel: str, on_message: Callable[[bytes], None], on_link: Callable[[bool], None]) -> None:
    """Runs for ever. `on_link` hears of each subscription and each loss of one."""
    connection, is_linked = _connection(), False
    while True:
        try:
            connection.send_command("SUBSCRIBE", _channel(channel))
            connection.read_response()
            on_link(is_linked := True)
            while True:
                kind, *_, data = _next_reply(connection)
                if kind == b"message":
                    on_message(data)
        except Exception as error:
            if is_linked:
                log.warning(
                    "lost the Redis subscription", error=str(error), exc_info=not isinstance(error, REDIS_ERRORS)
                )
                on_link(is_linked := False)
            connection.disconnect()
            time.sleep(RECONNECT_SECONDS)


def _next_reply(connection: Any) -> Any:
    try:
        return connection.read_response(disconnect_on_error=False)
    except redis.TimeoutError:  # quiet, or half open
        connection.send_command("PING")
        return connection.read_response()
