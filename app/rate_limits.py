"""Requests a minute, for each App and each tenant, counted in Redis across all API processes."""

import math
import time
from dataclasses import dataclass

from cachetools import LRUCache

from models.errors import Refusal
from models.keys import key_digest
from models.scope import Scope
from models.settings import settings
from tasks import bus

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


_shares: LRUCache[str, Share] = LRUCache(100_000)
_redis_is_down_until = 0.0


def check(scope: Scope, tenant_key: str | None) -> None:
    """The tenant first, so that what it is refused costs its neighbours nothing."""
    if tenant_key:
        _spend(f"{scope.app_id} {tenant_key}", "tenant", settings().tenant_requests_per_minute)
    _spend(scope.app_id, "App", settings().app_requests_per_minute)


def _spend(name: str, owner: str, limit: int) -> None:
    global _redis_is_down_until
    now, share = time.monotonic(), _shares.get(name)
    if not share or share.left < 1 or share.until <= now:
        if now < _redis_is_down_until:
            return
        batch, key = max(1, limit // 1000), f"turnkeep:rate:{limit}:{key_digest(name)[:32]}"
        try:
            count, milliseconds = bus.client().eval(TAKE, 1, key, batch, WINDOW_SECONDS)
        except bus.REDIS_ERRORS:
            _redis_is_down_until = time.monotonic() + OUTAGE_PAUSE_SECONDS
            return
        share = _shares[name] = Share(min(batch, limit - count + batch), now + milliseconds / 1000)
    if share.left < 1:
        message = f"This {owner} is limited to {limit} requests a minute."
        raise Refusal("rate_limited", message, limit=limit, retry_after=max(1, math.ceil(share.until - now)))
    share.left -= 1
