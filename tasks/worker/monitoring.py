"""What a worker does for a monitor such as Flower."""

from contextlib import suppress
from typing import Any

import gevent
from celery.worker import control, heartbeat, pidbox
from kombu.exceptions import OperationalError

from tasks.bus.link import RECONNECT_SECONDS, REDIS_ERRORS

UNASKED_SECONDS = 12  # Flower asks every five

_enable = control.enable_events
_switch_off: list[gevent.Greenlet] = []


def enable_events(state: Any) -> Any:
    """Task events cost a publish each, so they are sent only while a monitor keeps asking for them."""
    gevent.killall(_switch_off)
    _switch_off[:] = [gevent.spawn_later(UNASKED_SECONDS, control.disable_events, state)]
    return _enable(state)


class Mailbox(pidbox.gPidbox):
    """Celery's own stops listening for good when its connection drops."""

    def loop(self, consumer: Any) -> None:
        while True:
            try:
                return super().loop(consumer)
            except (*REDIS_ERRORS, OperationalError):
                if not self._node_shutdown or self._node_shutdown.wait(RECONNECT_SECONDS):
                    return None


class Heart(heartbeat.Heart):
    """Celery's own retries a beat until Redis is back, under a lock that the worker needs in order to stop."""

    def _send(self, event: str, retry: bool = False) -> None:
        with suppress(*REDIS_ERRORS, OperationalError):
            super()._send(event, retry=False)


def install() -> None:
    """Celery has no setting for these."""
    control.control_command()(enable_events)
    pidbox.gPidbox, heartbeat.Heart = Mailbox, Heart
