"""Which failures are worth another try, and how long to wait first."""

import random
import time
from email.utils import mktime_tz, parsedate_tz

import httpx2

from turnkeep_client.errors import ApiError, RequestError

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 8
# Asked to wait longer than this, the client raises and lets its caller decide.
LONGEST_RETRY_AFTER_SECONDS = 120
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


def backoff(failures: int) -> float:
    """Jittered, so that the clients of a server that restarts do not all return at once."""
    return min(FIRST_PAUSE_SECONDS * 2 ** min(failures, 16), LONGEST_PAUSE_SECONDS) * random.uniform(0.75, 1)


def may_have_landed(error: RequestError) -> bool:
    return error.status != 429 if isinstance(error, ApiError) else not isinstance(error.__cause__, NEVER_SENT)


def pause_after(error: RequestError, failures: int) -> float | None:
    """None when another try would not help."""
    if not isinstance(error, ApiError):
        return backoff(failures)
    is_passing = error.status in PASSING_STATUSES and error.code != "mcp_discovery_failed"
    if not is_passing and not error.details.get("interrupt_requested"):
        return None
    asked = error.retry_after or 0
    return max(asked, backoff(failures)) if asked <= LONGEST_RETRY_AFTER_SECONDS else None


def retry_after(response: httpx2.Response) -> float | None:
    """The header holds either seconds or a date."""
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return max(0, mktime_tz(date) - time.time()) if date else None
