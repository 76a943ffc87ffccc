"""Sends to Redis in the background, so that no caller waits for it."""

from collections import deque
from typing import Literal, NamedTuple

import gevent
import structlog
from gevent.event import Event
from gevent.pool import Group

from models.codec import encode
from tasks.bus import wake_ups
from tasks.bus.link import RECONNECT_SECONDS, Link
from tasks.bus.signals import Notice, Preview

log = structlog.get_logger()

BUSY_PAUSE_SECONDS = 0.003  # lets the next batch fill, once several Sessions are talking at once
MAX_COMMANDS, BATCH, LAST_WORDS_SECONDS = 100_000, 500, 2


class Command(NamedTuple):
    verb: Literal["PUBLISH", "LPUSH"]
    key: str
    value: bytes


class Sender:
    """Whatever is queued during one round trip leaves together in the next, so load batches itself."""

    def __init__(self, link: Link) -> None:
        self._connection = link.own_connection()
        self._events_channel, self._stops_channel = link.name_of("events"), link.name_of("stops")
        self._signals: list[Preview | Notice] = []
        self._last_preview: dict[str, Preview] = {}  # by turn, among those signals
        self._commands: deque[Command] = deque(maxlen=MAX_COMMANDS)
        self._has_work, self._is_idle, self._running = Event(), Event(), Group()
        self._is_idle.set()

    def start(self) -> None:
        self._running.spawn(self._run)

    def stop(self) -> None:
        self._is_idle.wait(LAST_WORDS_SECONDS)
        self._running.kill()
        self._connection.disconnect()

    def preview(self, preview: Preview) -> None:
        last = self._last_preview.get(preview.invocation_id)
        if last and preview.continues(last):
            last.text, last.ends = last.text + preview.text, preview.ends
        else:
            self._last_preview[preview.invocation_id] = preview
            self.signal(preview)

    def signal(self, signal: Preview | Notice) -> None:
        self._signals.append(signal)
        self._wake_sender()

    def stop_worker(self, lease_token: str) -> None:
        self._commands.append(Command("PUBLISH", self._stops_channel, lease_token.encode()))
        self._wake_sender()

    def wake(self, task: str, *ids: str) -> None:
        self._commands.append(Command("LPUSH", wake_ups.QUEUES[task], wake_ups.message(task, *ids)))
        self._wake_sender()

    def flush(self) -> None:
        """Lets what is queued leave before the caller goes on, without waiting for Redis to answer."""
        gevent.sleep(0)

    def _wake_sender(self) -> None:
        self._is_idle.clear()
        self._has_work.set()

    def _run(self) -> None:
        failures = 0
        while self._has_work.wait():
            self._has_work.clear()
            try:
                self._send()
                failures = 0
            except Exception as error:
                failures += 1
                if failures == 2:  # the first may be only a stale connection
                    log.warning("cannot publish to Redis", error=str(error))
                self._connection.disconnect()
                gevent.sleep(RECONNECT_SECONDS if failures > 1 else 0)
            if self._commands:
                self._has_work.set()
            elif not self._has_work.is_set():
                self._is_idle.set()

    def _send(self) -> None:
        """Signals are dropped on failure, since streams recover from Postgres. Commands are kept for the next try."""
        signals, self._signals = self._signals, []
        self._last_preview.clear()
        commands = [self._commands.popleft() for _ in range(min(len(self._commands), BATCH))]
        batch = [tuple(command) for command in commands]  # hiredis takes no other kind of tuple
        if signals:
            batch.insert(0, ("PUBLISH", self._events_channel, encode(signals)))
        try:
            self._connection.send_packed_command(self._connection.pack_commands(batch), check_health=False)
            for _ in batch:
                self._connection.read_response()
        except Exception:
            self._commands.extendleft(reversed(commands))
            raise
        if signals and signals[0].session_id != signals[-1].session_id:
            gevent.sleep(BUSY_PAUSE_SECONDS)
