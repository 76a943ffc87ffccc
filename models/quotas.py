"""Limits on the live turns of an App and of a tenant."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from cachetools import TTLCache

from models import db
from models.change import Change
from models.errors import Refusal
from models.settings import settings
from models.tables import IS_LIVE, invocations

# An installation cannot admit this many turns before a count expires, so further below a limit needs no lock.
HEADROOM, COUNT_SECONDS = 50_000, 10

_counted: TTLCache[str, int] = TTLCache(10_000, COUNT_SECONDS)


def _live_turns(app_id: str, **columns: str) -> int:
    count = sa.select(sa.func.count().label("count")).select_from(invocations).where(IS_LIVE)
    return db.Query(count.filter_by(app_id=app_id, **columns), db.Count).all()[0].count


@contextmanager
def room_for_a_turn(change: Change) -> Iterator[None]:
    """Wraps the commit of an admission. Near a limit, an App's admissions take turns, so that the limit is exact."""
    app_id, limits = change.session.app_id, settings()
    if (recent := _counted.get(app_id)) is None:
        recent = _counted[app_id] = _live_turns(app_id)
    if change.loaded_turn or recent + HEADROOM < min(limits.app_live_turns, limits.tenant_live_turns):
        yield
        return
    with db.transaction():
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(app_id.encode()))))
        live = _live_turns(app_id)
        if live >= limits.app_live_turns:
            raise _full("App", limits.app_live_turns)
        most = limits.tenant_live_turns
        if live >= most and _live_turns(app_id, tenant_key=change.session.tenant_key) >= most:
            raise _full("tenant", most)
        yield


def _full(owner: str, limit: int) -> Refusal:
    return Refusal("rate_limited", f"This {owner} has {limit} turns that have not ended.", limit=limit, retry_after=1)
