"""Which processes are alive, by their own regular word in Redis and on Redis's clock."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

import gevent
from gevent.pool import Group
from msgspec import Struct, json

from models.access import credentials, crypto
from models.errors import Unavailable
from tasks.bus.link import REDIS_ERRORS, Link
from tasks.telemetry import metrics

KEY = "turnkeep:processes"  # of every installation, so that a health check can read it without Postgres
REPORT_SECONDS, SILENT_SECONDS, FORGET_SECONDS = 2, 10, 24 * 3600


class Process(Struct):
    role: str
    host: str
    load: int  # open streams, or running turns
    at: float
    installation: str = ""
    providers: list[str] = []  # that it can call with no key but its own
    secret_keys: list[str] = []  # their fingerprints; the first writes
    troubles: list[str] = []
    age: float = 0

    @property
    def is_alive(self) -> bool:
        return self.age < SILENT_SECONDS


class Presence:
    """Reports this process, and with each report sends its metrics."""

    def __init__(self, link: Link, role: str, load: Callable[[], int] = lambda: 0) -> None:
        self._link, self._role, self._load = link, role, load
        self._name, self._running = f"{socket.gethostname()}:{os.getpid()}", Group()

    def start(self) -> None:
        self._running.spawn(self._keep_reporting)

    def stop(self) -> None:
        self._running.kill()
        with suppress(*REDIS_ERRORS, Unavailable):
            self._link.redis.hdel(KEY, self._name)
            metrics.send(self._link)

    def report(self) -> None:
        try:
            self._link.redis.hset(KEY, self._name, json.encode(self._described()))
            metrics.send(self._link)
        except (*REDIS_ERRORS, Unavailable) as error:
            self._link.troubles.note("cannot report to Redis", error)

    def _described(self) -> Process:
        return Process(
            role=self._role,
            host=socket.gethostname(),
            load=self._load(),
            at=_now(self._link),
            installation=self._link.prefix,
            providers=credentials.platform_providers(),
            secret_keys=crypto.fingerprints(),
            troubles=self._link.troubles.current(),
        )

    def _keep_reporting(self) -> None:
        while True:
            self.report()
            gevent.sleep(REPORT_SECONDS)


def processes(link: Link) -> list[Process]:
    return [process for process in of_every_installation(link) if process.installation == link.prefix]


def of_every_installation(link: Link) -> list[Process]:
    now, found = _now(link), []
    for name, value in link.redis.hgetall(KEY).items():
        process = json.decode(value, type=Process)
        process.age = now - process.at
        if process.age < FORGET_SECONDS:
            found.append(process)
        else:
            link.redis.hdel(KEY, name)
    return found


def _now(link: Link) -> float:
    seconds, microseconds = link.redis.time()
    return float(seconds + microseconds / 1e6)
