"""Setting a schedule. The same request again changes nothing, so it neither repeats a firing nor loses one."""

from datetime import datetime
from functools import partial

from cachetools import TTLCache
from msgspec import Struct, structs

from models.access import crypto
from models.admission.admit import Admissions
from models.admission.request import TurnRequest
from models.codec import Json, decoder, dumps
from models.domain.schedules import Schedule, WithKey
from models.domain.scope import Scope
from models.domain.timing import Timing
from models.domain.turns import Turn
from models.errors import Refusal, within
from models.ids import new_id
from models.reads import schedules as reads
from models.settings import Settings
from models.storage import schedules
from models.storage.database import Database
from models.storage.retries import until_committed

RECOUNT_SECONDS = 10

_decode = decoder(TurnRequest)


class ScheduleRequest(Struct):
    timing: Timing
    paused: bool
    turn: TurnRequest
    shown: Json  # the turn's request as it was sent, less its secrets


def unseal(schedule: Schedule) -> TurnRequest:
    return _decode(crypto.decrypt(schedule.sealed))


class Scheduling:
    def __init__(self, db: Database, admissions: Admissions, settings: Settings) -> None:
        self._db, self._admissions, self._limit = db, admissions, settings.tenant_schedules
        self._counts: TTLCache[tuple[str, str], list[int]] = TTLCache(10_000, RECOUNT_SECONDS)

    def put(self, scope: Scope, schedule_key: str, asked: ScheduleRequest) -> WithKey:
        with within("/request"):
            turn = self._admissions.rehearse(scope, asked.turn)
        return until_committed(partial(self._put, scope, schedule_key, asked, turn))

    def set_paused(self, scope: Scope, paused: bool, **names: str) -> WithKey:
        def attempt() -> WithKey:
            old = reads.get(self._db, scope, **names)
            return self._save(old, structs.replace(old, paused=paused, updated_at=self._db.now()))

        return until_committed(attempt)

    def _put(self, scope: Scope, schedule_key: str, asked: ScheduleRequest, turn: Turn) -> WithKey:
        if not (old := reads.find(self._db, scope, schedule_key=schedule_key, tenant_key=turn.tenant_key)):
            self._require_room(turn.app_id, turn.tenant_key)
        new = WithKey(
            id=old.id if old else new_id("schd"),
            app_id=turn.app_id,
            tenant_key=turn.tenant_key,
            schedule_key=schedule_key,
            user_key=turn.speaker,
            key_id=scope.id,
            is_key_active=True,
            timing=asked.timing,
            paused=asked.paused,
            request=asked.shown,
            sealed=crypto.encrypt(dumps(asked.turn)),
            next_at=None,
            last_outcome=old.last_outcome if old else None,
            version=old.version if old else 0,
            created_at=old.created_at if old else turn.created_at,
            updated_at=turn.created_at,
        )
        return self._save(old, new)

    def _save(self, old: WithKey | None, new: WithKey) -> WithKey:
        new.next_at = None if new.paused else _next_at(old, new)
        schedules.save(self._db, new)
        return new

    def _require_room(self, app_id: str, tenant_key: str) -> None:
        """Counting is slow, so far from the limit a process goes by its last count and what it has added."""
        known = self._counts.get((app_id, tenant_key))
        if not known or known[0] >= self._limit:
            known = self._counts[app_id, tenant_key] = [schedules.count(self._db, app_id, tenant_key)]
        if known[0] >= self._limit:
            message = f"This tenant has {self._limit} schedules. Delete some."
            raise Refusal("forbidden", message, reason="too_many_schedules", limit=self._limit)
        known[0] += 1


def _next_at(old: Schedule | None, new: Schedule) -> datetime | None:
    if old and old.next_at and old.timing == new.timing:
        return old.next_at
    if new.timing.at:
        has_fired = new.last_outcome and new.last_outcome.fired_at == new.timing.at
        return None if has_fired else new.timing.at
    last = new.last_outcome.fired_at if new.last_outcome else new.updated_at  # it may have fired since `updated_at`
    return new.timing.after(max(new.updated_at, last))
