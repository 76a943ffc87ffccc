"""Limits on the live turns of an App and of a tenant."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from cachetools import TTLCache

from models.domain.sessions import Session
from models.errors import Refusal
from models.settings import Settings
from models.storage.database import Database
from models.storage.queries import Count, Query
from models.storage.tables import IS_LIVE, invocations

# An installation cannot admit this many turns before a count expires, so further below a limit needs no lock.
HEADROOM, COUNT_SECONDS = 50_000, 10


class Quotas:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._app_limit, self._tenant_limit = db, settings.app_live_turns, settings.tenant_live_turns
        self._counted: TTLCache[str, int] = TTLCache(10_000, COUNT_SECONDS)

    @contextmanager
    def room_for_a_turn(self, session: Session) -> Iterator[None]:
        """Wraps an admission's commit. Near a limit, an App's admissions take turns, so that the limit is exact."""
        app_id = session.app_id
        if (recent := self._counted.get(app_id)) is None:
            recent = self._counted[app_id] = self._live_turns(app_id)
        if recent + HEADROOM < min(self._app_limit, self._tenant_limit):
            yield
            return
        with self._db.transaction():
            self._db.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(app_id.encode()))))
            live, most = self._live_turns(app_id), self._tenant_limit
            if live >= self._app_limit:
                raise _full("App", self._app_limit)
            if live >= most and self._live_turns(app_id, tenant_key=session.tenant_key) >= most:
                raise _full("tenant", most)
            yield

    def _live_turns(self, app_id: str, **columns: str) -> int:
        count = sa.select(sa.func.count().label("count")).select_from(invocations).where(IS_LIVE)
        return self._db.all(Query(count.filter_by(app_id=app_id, **columns), Count))[0].count


def _full(owner: str, limit: int) -> Refusal:
    return Refusal("rate_limited", f"This {owner} has {limit} turns that have not ended.", limit=limit, retry_after=1)
