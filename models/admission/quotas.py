"""Limits on the live turns of an App and of a tenant.

A recent census shows that a limit cannot be reached for some time yet. Until then, admissions need no lock.
"""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import sqlalchemy as sa
from cachetools import LRUCache

from models.admission import census
from models.admission.census import Census
from models.domain.sessions import Session
from models.errors import Refusal
from models.settings import Settings
from models.storage.database import Database
from models.storage.queries import Count, Query
from models.storage.tables import IS_HEAD, invocations

MOST_ADMISSIONS_A_SECOND = 5000  # of one App, in the whole installation
# No count sees admissions that have yet to commit. Room is kept for this many, and for ours in this many processes.
UNSEEN_ADMISSIONS, BUSY_PROCESSES = 200, 10
RECOUNT_SECONDS = 1  # near a limit, to notice that turns have ended


class Quota(NamedTuple):
    owner: str
    limit: int
    columns: dict[str, str]  # of the turns that it counts
    counted: int  # by the census, at most

    def seconds_to_fill(self, uncommitted: int = 0) -> float:
        """From the census, at the soonest."""
        room = self.limit - self.counted - UNSEEN_ADMISSIONS - uncommitted * BUSY_PROCESSES
        return room / MOST_ADMISSIONS_A_SECOND

    @property
    def recount_seconds(self) -> float:
        """Early, so that the next census is there before this one runs out."""
        seconds = self.seconds_to_fill()
        return seconds / 2 if seconds > 0 else RECOUNT_SECONDS


class _App:
    """What this process knows of one App."""

    def __init__(self) -> None:
        self.census: Census | None = None
        self.counting = threading.Lock()
        self.uncommitted = 0  # admissions in flight that passed some limit without its lock


class Quotas:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._app_limit, self._tenant_limit = db, settings.app_live_turns, settings.tenant_live_turns
        self._apps: LRUCache[str, _App] = LRUCache(10_000)

    @contextmanager
    def room_for_a_turn(self, session: Session) -> Iterator[None]:
        """Wraps an admission's commit. Those near the same limit go one at a time, so that the limit is exact."""
        app = self._apps.get(session.app_id) or self._apps.setdefault(session.app_id, _App())
        recent = self._recent_census(app, session)
        quotas = self._quotas(session, recent)
        near = [quota for quota in quotas if recent.age >= quota.seconds_to_fill(app.uncommitted)]
        is_trusted = len(near) < len(quotas)
        app.uncommitted += is_trusted
        try:
            with self._db.transaction() if near else nullcontext():
                for quota in near:
                    self._lock_and_check(quota)
                yield
        finally:
            app.uncommitted -= is_trusted

    def _quotas(self, session: Session, recent: Census) -> list[Quota]:
        """The tenant's first, so that what it is refused keeps no neighbour waiting."""
        of_app = {"app_id": session.app_id}
        of_tenant = of_app | {"tenant_key": session.tenant_key}
        return [
            Quota("tenant", self._tenant_limit, of_tenant, recent.most_of_tenant(session.tenant_key)),
            Quota("App", self._app_limit, of_app, recent.total),
        ]

    def _recent_census(self, app: _App, session: Session) -> Census:
        last = app.census
        if last and all(last.age < quota.recount_seconds for quota in self._quotas(session, last)):
            return last
        with app.counting:
            if not app.census or app.census is last:  # or it was taken while we waited
                app.census = census.take(self._db, session.app_id)
            return app.census

    def _lock_and_check(self, quota: Quota) -> None:
        lock = zlib.crc32(" ".join(quota.columns.values()).encode())
        self._db.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
        live = sa.select(sa.func.count().label("count")).select_from(invocations).where(IS_HEAD)
        if self._db.all(Query(live.filter_by(**quota.columns), Count))[0].count >= quota.limit:
            message = f"This {quota.owner} has {quota.limit} turns that have not ended."
            raise Refusal("rate_limited", message, limit=quota.limit, retry_after=1)
