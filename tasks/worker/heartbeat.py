"""The leases that this process holds: renews them together, and stops the work of one that is lost."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gevent
from gevent.event import Event
from gevent.pool import Group

from models.settings import Settings
from models.storage import renewals
from models.storage.database import Database
from tasks.bus.link import Link
from tasks.bus.subscriber import listen

BEATS_A_LEASE = 6


class Stopped(BaseException):
    """Not an Exception, so that no library on the way out can mistake it for a failure and carry on."""


class Lease:
    def __init__(self, invocation_id: str) -> None:
        self.invocation_id, self.token = invocation_id, secrets.token_hex(12)
        self.is_claimed = self.is_stopped = False
        self._waiter: Any = None

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Marks a wait on the outside world, which stop() may cut short. A commit is never inside one."""
        if self.is_stopped:
            raise Stopped
        self._waiter = gevent.getcurrent()
        try:
            yield
        finally:
            self._waiter = None

    def stop(self) -> None:
        self.is_stopped = True
        gevent.get_hub().loop.run_callback(self._end_wait)

    def _end_wait(self) -> None:
        if self._waiter is not None:
            self._waiter.throw(Stopped)


class Heartbeat:
    def __init__(self, settings: Settings, link: Link, forget_session: Callable[[str], None]) -> None:
        self._forget_session = forget_session
        self._link, self._lease = link, settings.lease
        self._period = settings.lease_seconds / BEATS_A_LEASE
        # A connection of its own, so that it never queues behind turns, and soon replaced if its backend freezes.
        self._db = Database(settings.database_url, 1, patience=max(1, self._period))
        self._held: dict[str, Lease] = {}  # by token
        self._beat_now, self._running = Event(), Group()
        self._renewed_at = self._spared_until = time.monotonic()

    @property
    def follows_an_outage(self) -> bool:
        """Whether leases may have run out only because no worker could renew them."""
        return time.monotonic() < self._spared_until

    def start(self) -> None:
        self._running.spawn(self._keep_beating)
        # A stop may have been missed while the subscription was down, and a beat finds that out.
        self._running.spawn(listen, self._link, ["stops"], self._on_stop, lambda _: self._beat_now.set())

    def stop(self) -> None:
        self._running.kill()
        self._db.stop()

    @contextmanager
    def holding(self, lease: Lease) -> Iterator[None]:
        self._held[lease.token] = lease
        try:
            yield
        finally:
            del self._held[lease.token]

    def count(self) -> int:
        return len(self._held)

    def stop_every_turn(self) -> None:
        for lease in self._held.values():
            lease.stop()

    def _on_stop(self, name: bytes) -> None:
        if lease := self._held.get(name.decode()):
            lease.stop()
        else:
            self._forget_session(name.decode())

    def _keep_beating(self) -> None:
        pause = self._period
        while True:
            self._beat_now.wait(pause)
            self._beat_now.clear()
            try:
                self._beat()
                pause, self._renewed_at = self._period, time.monotonic()
            except Exception as error:
                self._link.troubles.note("cannot renew leases", error)
                pause, now = self._period / 5, time.monotonic()
                if now - self._renewed_at > self._lease.total_seconds() / 2:
                    self._spared_until = now + self._lease.total_seconds() / 2

    def _beat(self) -> None:
        """Even with no lease, so that an idle worker's reaper knows of an outage too."""
        claimed = [lease for lease in self._held.values() if lease.is_claimed]
        kept = renewals.renew(self._db, {lease.token: lease.invocation_id for lease in claimed}, self._lease)
        for lease in claimed:
            if lease.token not in kept:
                lease.stop()
