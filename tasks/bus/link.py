"""A process's way to Redis."""

from typing import Any, Literal

import redis

REDIS_ERRORS = (redis.RedisError, OSError)
RECONNECT_SECONDS, SILENCE_SECONDS = 0.5, 5

# `events` carries previews and notices to the API; `stops`, the tokens of lost leases to workers.
Channel = Literal["events", "stops"]


class Link:
    def __init__(self, url: str) -> None:
        self.redis = redis.Redis.from_url(url, protocol=2, socket_connect_timeout=1, socket_timeout=1, retry=None)

    def stop(self) -> None:
        self.redis.close()

    def name_of(self, channel: Channel) -> str:
        """Channels are shared by all of a server's databases, so the name says which one."""
        return f"turnkeep:{self.redis.connection_pool.connection_kwargs.get('db', 0)}:{channel}"

    def own_connection(self) -> Any:
        pool = self.redis.connection_pool
        return pool.connection_class(**pool.connection_kwargs | {"socket_timeout": SILENCE_SECONDS})
