"""Requests a minute, for each App and each tenant, counted in Redis across all API processes."""

import math
import time
from dataclasses import dataclass

from cachetools import LRUCache

from models.access.api_keys import key_digest
from models.domain.scope import Scope
from models.errors import Refusal
from models.settings import Settings
from tasks.bus.link import REDIS_ERRORS, Link

WINDOW_SECONDS, OUTAGE_PAUSE_SECONDS = 60, 5
# Takes requests from the window, opening one if need be. Returns the window's count and its milliseconds left.
TAKE = """
local count = redis.call('INCRBY', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2], 'NX')
return {count, redis.call('PTTL', KEYS[1])}
"""


@dataclass
class Share:
    """Requests that this process has taken in advance, so that most need no round trip."""

    left: int
    until: float


class RateLimits:
    def __init__(self, link: Link, settings: Settings) -> None:
        self._redis, self._settings = link.redis, settings
        self._shares: LRUCache[str, Share] = LRUCache(100_000)
        self._redis_is_down_until = 0.0

    def check(self, scope: Scope, tenant_key: str | None) -> None:
        """The tenant first, so that what it is refused costs its neighbours nothing."""
        if tenant_key:
            self._spend(f"{scope.app_id} {tenant_key}", "tenant", self._settings.tenant_requests_per_minute)
        self._spend(scope.app_id, "App", self._settings.app_requests_per_minute)

    def _spend(self, name: str, owner: str, limit: int) -> None:
        key, now = f"turnkeep:rate:{limit}:{key_digest(name)[:32]}", time.monotonic()
        share = self._shares.get(key)
        if not share or share.left < 1 or share.until <= now:
            share = self._take_share(key, limit, now)
        if not share:  # without Redis there is no limit
            return
        if share.left < 1:
            message = f"This {owner} is limited to {limit} requests a minute."
            raise Refusal("rate_limited", message, limit=limit, retry_after=max(1, math.ceil(share.until - now)))
        share.left -= 1

    def _take_share(self, key: str, limit: int, now: float) -> Share | None:
        if now < self._redis_is_down_until:
            return None
        batch = max(1, limit // 1000)
        try:
            count, milliseconds = self._redis.eval(TAKE, 1, key, batch, WINDOW_SECONDS)
        except REDIS_ERRORS:
            self._redis_is_down_until = time.monotonic() + OUTAGE_PAUSE_SECONDS
            return None
        share = self._shares[key] = Share(min(batch, limit - count + batch), now + milliseconds / 1000)
        return share
