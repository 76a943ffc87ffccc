"""The leases that this process holds: renews them together, and stops the work of one that is lost."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gevent
import structlog
from gevent.event import Event

from models import leases
from models.settings import settings
from tasks import bus

log = structlog.get_logger()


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
        gevent.get_hub().loop.run_callback(lambda: self._waiter and self._waiter.throw(Stopped))


_held: dict[str, Lease] = {}
_beat_now = Event()


@contextmanager
def holding(lease: Lease) -> Iterator[None]:
    _held[lease.token] = lease
    try:
        yield
    finally:
        del _held[lease.token]


def count() -> int:
    return len(_held)


def stop_all() -> None:
    for lease in _held.values():
        lease.stop()


def start() -> None:
    gevent.spawn(_beat)
    gevent.spawn(bus.listen, bus.STOPS, _on_stop, lambda _: _beat_now.set())


def _on_stop(token: bytes) -> None:
    if lease := _held.get(token.decode()):
        lease.stop()


def _beat() -> None:
    period = pause = settings().lease_seconds / 6
    while True:
        _beat_now.wait(pause)
        _beat_now.clear()
        claimed = [lease for lease in _held.values() if lease.is_claimed]
        try:
            kept = leases.renew({lease.token: lease.invocation_id for lease in claimed}) if claimed else set()
        except Exception as error:
            log.warning("cannot renew leases", error=str(error))
            pause = period / 5
            continue
        pause = period
        for lease in claimed:
            if lease.token not in kept:
                lease.stop()
