"""A process's way to Redis."""

from functools import cached_property
from typing import Any

import redis

from models.storage import installation
from models.storage.database import Database
from tasks.troubles import Troubles

REDIS_ERRORS = (redis.RedisError, OSError)
RECONNECT_SECONDS, SILENCE_SECONDS = 0.5, 5

# The channels: `events` carries notices and offers to the API, and `previews:NAME` previews to one of its processes.
# `workers` tells them who wants those and what has been queued, and
# `stops` of lost leases and erased Sessions.


class Link:
    def __init__(self, url: str, db: Database) -> None:
        self.redis = redis.Redis.from_url(url, protocol=2, socket_connect_timeout=1, socket_timeout=1, retry=None)
        self.troubles = Troubles()
        self._db = db

    def stop(self) -> None:
        self.redis.close()

    @cached_property
    def prefix(self) -> str:
        """Of this installation's keys and channels. Raises Unavailable until Postgres has once answered."""
        return f"turnkeep:{installation.name(self._db)}:"

    def own_connection(self) -> Any:
        pool = self.redis.connection_pool
        return pool.connection_class(**pool.connection_kwargs | {"socket_timeout": SILENCE_SECONDS})
