"""Task events cost a publish each, so a worker sends them only while a monitor keeps asking for them."""

from typing import Any

import gevent
from celery.worker import control

UNASKED_SECONDS = 12  # Flower asks every five

_enable = control.enable_events
_switch_off: list[gevent.Greenlet] = []


@control.control_command()
def enable_events(state: Any) -> Any:
    gevent.killall(_switch_off)
    _switch_off[:] = [gevent.spawn_later(UNASKED_SECONDS, control.disable_events, state)]
    return _enable(state)
