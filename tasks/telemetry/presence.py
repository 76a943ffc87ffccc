"""Which processes are alive, by their own regular word in Redis and on Redis's clock."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

import gevent
from gevent.pool import Group
from msgspec import Struct, json
from redis import Redis, RedisError

from tasks.telemetry import metrics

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


class Presence:
    """Reports this process, and with each report sends its metrics."""

    def __init__(self, redis: Redis, role: str, load: Callable[[], int] = lambda: 0) -> None:
        self._redis, self._role, self._load = redis, role, load
        self._name, self._running = f"{socket.gethostname()}:{os.getpid()}", Group()

    def start(self) -> None:
        self._running.spawn(self._keep_reporting)

    def stop(self) -> None:
        self._running.kill()
        with suppress(RedisError, OSError):
            metrics.send(self._redis)
            self._redis.hdel(KEY, self._name)

    def report(self) -> None:
        with suppress(RedisError, OSError):
            process = Process(self._role, socket.gethostname(), self._load(), _now(self._redis))
            self._redis.hset(KEY, self._name, json.encode(process))
            metrics.send(self._redis)

    def _keep_reporting(self) -> None:
        while True:
            self.report()
            gevent.sleep(REPORT_SECONDS)


def processes(redis: Redis) -> list[Process]:
    now, found = _now(redis), []
    for name, value in redis.hgetall(KEY).items():
        process = json.decode(value, type=Process)
        process.age = now - process.at
        if process.age < FORGET_SECONDS:
            found.append(process)
        else:
            redis.hdel(KEY, name)
    return found


def _now(redis: Redis) -> float:
    seconds, microseconds = redis.time()
    return float(seconds + microseconds / 1e6)
