"""The leases that this process holds: renews them together, and stops the work of one that is lost."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import gevent
import structlog
from gevent.event import Event
from gevent.pool import Group

from models.storage import renewals
from models.storage.database import Database
from tasks.bus.link import Link
from tasks.bus.subscriber import listen

log = structlog.get_logger()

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
    def __init__(self, db: Database, link: Link, lease: timedelta) -> None:
        self._db, self._link, self._lease = db, link, lease
        self._held: dict[str, Lease] = {}  # by token
        self._beat_now, self._running = Event(), Group()

    def start(self) -> None:
        self._running.spawn(self._keep_beating)
        # A stop may have been missed while the subscription was down, and a beat finds that out.
        self._running.spawn(listen, self._link, "stops", self._on_stop, lambda _: self._beat_now.set())

    def stop(self) -> None:
        self._running.kill()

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

    def _on_stop(self, token: bytes) -> None:
        if lease := self._held.get(token.decode()):
            lease.stop()

    def _keep_beating(self) -> None:
        period = pause = self._lease.total_seconds() / BEATS_A_LEASE
        while True:
            self._beat_now.wait(pause)
            self._beat_now.clear()
            try:
                self._beat()
                pause = period
            except Exception as error:
                log.warning("cannot renew leases", error=str(error))
                pause = period / 5

    def _beat(self) -> None:
        if claimed := [lease for lease in self._held.values() if lease.is_claimed]:
            kept = renewals.renew(self._db, {lease.token: lease.invocation_id for lease in claimed}, self._lease)
            for lease in claimed:
                if lease.token not in kept:
                    lease.stop()
