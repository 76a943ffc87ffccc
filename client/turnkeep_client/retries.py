"""Which failures are worth another try, and how long to wait first."""

import random
import time
from email.utils import mktime_tz, parsedate_tz

import httpx2

from turnkeep_client.errors import ApiError, RequestError

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 8
# Asked to wait longer than this, the client raises and lets its caller decide.
LONGEST_RETRY_AFTER_SECONDS = 120
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


def backoff(failures: int) -> float:
    """Jittered, so that the clients of a server that restarts do not all return at once."""
    doublings = min(failures, 16)  # or a long outage would overflow a float
    pause = min(FIRST_PAUSE_SECONDS * 2**doublings, LONGEST_PAUSE_SECONDS)
    return pause * random.uniform(0.75, 1)


def may_have_landed(error: RequestError) -> bool:
    if isinstance(error, ApiError):
        return error.status != 429
    return not isinstance(error.__cause__, NEVER_SENT)


def pause_after(error: RequestError, failures: int) -> float | None:
    """None when another try would not help."""
    if not isinstance(error, ApiError):
        return backoff(failures)
    asked = error.retry_after or 0
    if not _is_transient(error) or asked > LONGEST_RETRY_AFTER_SECONDS:
        return None
    return max(asked, backoff(failures))


def _is_transient(error: ApiError) -> bool:
    if error.details.get("interrupt_requested"):  # the turn that is in the way has been told to stop
        return True
    return error.status in TRANSIENT_STATUSES and error.code != "mcp_discovery_failed"


def retry_after(response: httpx2.Response) -> float | None:
    """The header holds either seconds or a date."""
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return max(0, mktime_tz(date) - time.time()) if date else None
