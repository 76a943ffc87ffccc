"""Requests a minute, for each App, tenant and browser's user, counted in Redis across all API processes.

A process takes a thousandth of the limit at a time. So no more than the limit is ever admitted, and a refusal comes
early only by what the other processes hold: less than a thousandth each.
"""

import math
import threading
import time

from cachetools import LRUCache

from models.access.api_keys import key_digest
from models.codec import dumps
from models.domain.scope import Scope
from models.domain.tokens import Token
from models.errors import Refusal
from models.settings import Settings
from tasks.bus.link import REDIS_ERRORS, Link

WINDOW_SECONDS, OUTAGE_PAUSE_SECONDS = 60, 5
SHARES_A_WINDOW = 1000
# Takes requests from the window, opening one if need be. Returns the window's count and its milliseconds left.
TAKE = """
local count = redis.call('INCRBY', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2], 'NX')
return {count, redis.call('PTTL', KEYS[1])}
"""


class Share:
    """Requests that this process has taken in advance, so that most need no round trip."""

    def __init__(self) -> None:
        self.left = 0
        self.until = 0.0  # the end of their window
        self.is_last = False  # the window has no more to give
        self.lock = threading.Lock()  # requests that find it empty wait for one refill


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

    def check_user(self, token: Token) -> None:
        name = dumps([token.scope.app_id, token.scope.tenant_key, token.user_key])
        self._spend(name, "user", self._settings.user_requests_per_minute)
        self.check(token.scope, token.scope.tenant_key)

    def _spend(self, name: str, owner: str, limit: int) -> None:
        key = f"turnkeep:rate:{limit}:{key_digest(name)[:32]}"
        share = self._shares.get(key) or self._shares.setdefault(key, Share())
        with share.lock:
            now = time.monotonic()
            needs_refill = share.until <= now or not (share.left or share.is_last)
            if needs_refill and not self._refill(share, key, limit, now):
                return  # without Redis there is no limit
            if not share.left:
                message, seconds = f"This {owner} is limited to {limit} requests a minute.", share.until - now
                raise Refusal("rate_limited", message, limit=limit, retry_after=max(1, math.ceil(seconds)))
            share.left -= 1

    def _refill(self, share: Share, key: str, limit: int, now: float) -> bool:
        """False if Redis is down."""
        if now < self._redis_is_down_until:
            return False
        size = max(1, limit // SHARES_A_WINDOW)
        try:
            count, milliseconds = self._redis.eval(TAKE, 1, key, size, WINDOW_SECONDS)
        except REDIS_ERRORS:
            self._redis_is_down_until = time.monotonic() + OUTAGE_PAUSE_SECONDS
            return False
        share.left = max(0, size - max(0, count - limit))
        share.until, share.is_last = now + milliseconds / 1000, count >= limit
        return True
