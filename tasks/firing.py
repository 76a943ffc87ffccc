"""Fires the schedules that are due. A firing's turn and the schedule's next time are one transaction."""

import time
from contextlib import suppress
from datetime import timedelta
from functools import partial

import structlog

from models.admission import scheduling
from models.admission.request import Occasion
from models.domain.schedules import Firing, FiringOutcome, FiringRefusal
from models.domain.scope import Scope
from models.domain.turns import Turn
from models.errors import Overtaken, Refusal, Unavailable
from models.storage import schedules
from models.storage.schedules import Due
from tasks.admitting import Admitting
from tasks.fitness import LeftToOthers
from tasks.runtime import Runtime

log = structlog.get_logger()

BATCH = 50  # which is as many as another tenant's schedule can wait behind
SOON = timedelta(seconds=0.5)
KEY_IS_GONE = FiringRefusal("unauthenticated", "The schedule's API key was revoked or has expired.", {})


class Firings:
    """One at a time, so that a crowd of them takes little from the process's other work."""

    def __init__(self, runtime: Runtime, admitting: Admitting) -> None:
        self._db, self._hold, self._admitting = runtime.db, runtime.settings.lease / 3, admitting

    def fire_due(self, seconds: float) -> int:
        """Returns how many it took up."""
        give_up_at, count = time.monotonic() + seconds, 0
        while time.monotonic() < give_up_at:
            batch = schedules.take_due(self._db, BATCH, self._hold)
            for due in batch:
                self._guarded(due)
            count += len(batch)
            if len(batch) < BATCH:
                break
        return count

    def _guarded(self, due: Due) -> None:
        try:
            with suppress(Overtaken):
                self._fire(due)
        except LeftToOthers:
            schedules.put_back(self._db, due, SOON)
        except Unavailable:
            raise
        except Exception:  # one schedule must not hold up the others
            log.exception("cannot fire the schedule", schedule_id=due.id)

    def _fire(self, due: Due) -> None:
        outcome = partial(FiringOutcome, fired_at=due.next_at)
        record = partial(schedules.record, self._db, due, next_at=due.timing.after(due.now))
        if not due.is_key_active:
            return record(outcome("refused", error=KEY_IS_GONE), next_at=None)
        if due.is_last_turn_live:
            return record(outcome("skipped", invocation_id=due.last_invocation_id))

        def record_admission(turn: Turn) -> None:
            record(outcome("admitted", invocation_id=turn.id))

        occasion = Occasion(record_admission, firing=Firing(due.schedule_key, due.next_at))
        scope = Scope(due.key_id, due.app_id, "Runtime", due.tenant_key)
        try:
            if self._admitting.admit(occasion, scope, partial(scheduling.unseal, due)).is_waiting_for_interrupt:
                schedules.put_back(self._db, due, SOON)
        except Refusal as refusal:
            log.warning("a firing was refused", schedule_id=due.id, code=refusal.code)
            record(outcome("refused", error=FiringRefusal(refusal.code, refusal.message, refusal.details)))
