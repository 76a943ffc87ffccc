"""Which processes are alive, by their own regular word in Redis and on Redis's clock."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress

import gevent
from msgspec import Struct, json

from tasks import bus, metrics

KEY = "turnkeep:processes"
REPORT_SECONDS, SILENT_SECONDS, FORGET_SECONDS = 2, 10, 24 * 3600


class Process(Struct):
    role: str
    host: str
    load: int  # open streams, or running turns
    at: float
    age: float = 0

    @property
    def is_alive(self) -> bool:
        return self.age < SILENT_SECONDS


def _now() -> float:
    seconds, microseconds = bus.client().time()
    return float(seconds + microseconds / 1e6)


def _name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def report(role: str, load: int = 0) -> None:
    with suppress(*bus.REDIS_ERRORS):
        bus.client().hset(KEY, _name(), json.encode(Process(role, socket.gethostname(), load, _now())))
        metrics.send()


def keep_reporting(role: str, load: Callable[[], int]) -> None:
    def repeat() -> None:
        while True:
            report(role, load())
            time.sleep(REPORT_SECONDS)

    gevent.spawn(repeat)


def leave() -> None:
    """Sends what is still unsent, before a process exits."""
    bus.flush()
    with suppress(*bus.REDIS_ERRORS):
        metrics.send()
        bus.client().hdel(KEY, _name())


def processes() -> list[Process]:
    now, found = _now(), []
    for name, value in bus.client().hgetall(KEY).items():
        process = json.decode(value, type=Process)
        process.age = now - process.at
        if process.age < FORGET_SECONDS:
            found.append(process)
        else:
            bus.client().hdel(KEY, name)
    return found
