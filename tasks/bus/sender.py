"""Sends to Redis in the background, so that no caller waits for it."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import gevent
from gevent.event import Event
from gevent.pool import Group
from msgspec import structs
from redis import ResponseError

from models.codec import encode
from tasks.bus import wake_ups
from tasks.bus.link import RECONNECT_SECONDS, Link
from tasks.bus.signals import Arrived, Handover, Notice, Offered, Preview, Watch

BUSY_PAUSE_SECONDS = 0.003  # lets the next batch fill, once several Sessions are talking at once
MAX_COMMANDS, BATCH, LAST_WORDS_SECONDS = 100_000, 500, 2


class Command(NamedTuple):
    verb: Literal["PUBLISH", "LPUSH"]
    key: str
    value: bytes


class Signals:
    """Those of one batch. A Session's notices keep their places before and after its previews."""

    def __init__(self) -> None:
        self.for_workers: list[Watch | Handover] = []
        self.sessions: set[str] = set()
        self._before: list[Notice | Offered] = []
        self._after: list[Notice | Offered] = []
        self._previews: defaultdict[str, list[Preview]] = defaultdict(list)  # by API process
        self._last_previews: defaultdict[str, dict[str, Preview]] = defaultdict(dict)  # by Session, then process

    def add(self, signal: Notice | Offered) -> None:
        self.sessions.add(signal.session_id)
        (self._after if signal.session_id in self._last_previews else self._before).append(signal)

    def add_preview(self, process: str, preview: Preview) -> None:
        lasts = self._last_previews[preview.session_id]
        if (last := lasts.get(process)) and preview.continues(last):
            last.text, last.ends = last.text + preview.text, preview.ends
        else:
            lasts[process] = own = structs.replace(preview)
            self._previews[process].append(own)
            self.sessions.add(preview.session_id)

    def by_channel(self) -> list[tuple[str, Sequence[object]]]:
        previews = [(f"previews:{process}", items) for process, items in self._previews.items()]
        return [("workers", self.for_workers), ("events", self._before), *previews, ("events", self._after)]


class Sender:
    """Whatever is queued during one round trip leaves together in the next, so load batches itself."""

    def __init__(self, link: Link) -> None:
        self._link, self._connection = link, link.own_connection()
        self._signals = Signals()
        self._commands: deque[Command] = deque(maxlen=MAX_COMMANDS)
        self._has_work, self._is_idle, self._running = Event(), Event(), Group()
        self._is_idle.set()
        self.on_notice: Callable[[Notice], None] = lambda _: None

    @property
    def is_behind(self) -> bool:
        return bool(self._commands)

    def start(self) -> None:
        self._running.spawn(self._run)

    def stop(self) -> None:
        self._is_idle.wait(LAST_WORDS_SECONDS)
        self._running.kill()
        self._connection.disconnect()

    def preview(self, process: str, preview: Preview) -> None:
        self._signals.add_preview(process, preview)
        self._wake_sender()

    def signal(self, signal: Notice | Offered) -> None:
        if isinstance(signal, Notice):
            self.on_notice(signal)
        self._signals.add(signal)
        self._wake_sender()

    def tell_workers(self, signal: Watch | Handover) -> None:
        self._signals.for_workers.append(signal)
        self._wake_sender()

    def arrive(self) -> None:
        self._commands.append(Command("PUBLISH", "events", encode([Arrived()])))
        self._wake_sender()

    def stop_worker(self, token_or_session_id: str) -> None:
        self._commands.append(Command("PUBLISH", "stops", token_or_session_id.encode()))
        self._wake_sender()

    def wake(self, task: str, *ids: str, queue: str | None = None) -> None:
        """Any worker, unless one's own queue is named."""
        self._commands.append(Command("LPUSH", queue or wake_ups.QUEUES[task], wake_ups.message(task, *ids)))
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
                if failures > 1:  # the first may be only a stale connection
                    self._link.troubles.note("cannot send to Redis", error)
                self._connection.disconnect()
                gevent.sleep(RECONNECT_SECONDS if failures > 1 else 0)
            if self._commands:
                self._has_work.set()
            elif not self._has_work.is_set():
                self._is_idle.set()

    def _send(self) -> None:
        """Only wake-ups are kept for the next try. Streams and heartbeats learn from Postgres what they miss."""
        signals, self._signals = self._signals, Signals()
        batch = [Command("PUBLISH", channel, encode(items)) for channel, items in signals.by_channel() if items]
        batch += [self._commands.popleft() for _ in range(min(len(self._commands), BATCH))]
        unsent = deque(batch)
        try:
            prefixed = [(verb, self._link.prefix + key, value) for verb, key, value in batch]
            self._connection.send_packed_command(self._connection.pack_commands(prefixed), check_health=False)
            self._read_answers(unsent)
        finally:
            self._commands.extendleft(command for command in reversed(unsent) if command.verb == "LPUSH")
        if len(signals.sessions) > 1:
            gevent.sleep(BUSY_PAUSE_SECONDS)

    def _read_answers(self, unsent: deque[Command]) -> None:
        """Leaves in `unsent` those that were refused or not answered. Redis runs the rest of a batch regardless."""
        refusal = None
        for _ in range(len(unsent)):
            try:
                self._connection.read_response()
            except ResponseError as error:
                self._link.troubles.note(f"Redis refuses {unsent[0].verb}", error)
                refusal = error if unsent[0].verb == "LPUSH" else refusal
                unsent.rotate(-1)
            else:
                unsent.popleft()
        if refusal:
            raise refusal
