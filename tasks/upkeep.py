"""What beat asks for: reaping, firing schedules, posting the ledger, erasing, and sweeping what has expired."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
from gevent.lock import Semaphore
from gevent.pool import Pool

from models.access import client_tokens, provider_keys
from models.domain.host_calls import HostCall
from models.errors import Refusal, Unavailable
from models.rules import leases, waiting
from models.rules.change import TurnChange
from models.storage import delegations, erasure, host_calls, ledger, outbox, renewals, tenant_erasures
from models.storage.retries import until_committed
from tasks.firing import Firings
from tasks.runtime import Runtime

log = structlog.get_logger()

BATCH, BATCHES_A_PASS, TURNS_AT_ONCE = 500, 100, 4
PASS_SECONDS = 5  # of erasing or firing, for which a worker's drain waits


class Upkeep:
    def __init__(self, runtime: Runtime, firings: Firings) -> None:
        self._firings = firings
        self._db, self._store, self._effects = runtime.db, runtime.store, runtime.effects
        # A pass can outlast beat's period, and a second beat doubles its messages. One pass at a time does for all.
        self._reaping, self._sweeping, self._posting, self._erasing, self._firing = (Semaphore() for _ in range(5))

    def reap_unless_busy(self) -> None:
        _alone(self._reaping, self.reap)

    def sweep_unless_busy(self) -> None:
        _alone(self._sweeping, self.sweep)

    def catch_up_unless_busy(self) -> None:
        """Apart from the reaper, which none may delay. A later pass goes by whichever is still busy."""
        _alone(self._posting, self.post)
        _alone(self._erasing, self.erase_tenants)
        _alone(self._firing, partial(self._firings.fire_due, PASS_SECONDS))

    def post(self) -> None:
        _in_batches(lambda limit: limit if ledger.post(self._db) else 0)

    def erase_tenants(self) -> None:
        give_up_at = time.monotonic() + PASS_SECONDS
        while time.monotonic() < give_up_at and (due := tenant_erasures.take_next(self._db, self._store.lease / 3)):
            self._effects.after_erasure(until_committed(partial(tenant_erasures.take_step, self._db, due)))

    def reap(self) -> int:
        """Returns how many turns needed attention."""
        _in_batches(self._resend_deliveries)
        _in_batches(self._resend_relays)
        return _in_batches(self._attend_to_due_turns) + _in_batches(self._attend_to_lapsed_calls)

    def sweep(self) -> int:
        """Returns how many Sessions were erased."""
        erased = _in_batches(self._erase_expired)
        _in_batches(partial(outbox.erase_old_failures, self._db))
        _in_batches(partial(client_tokens.erase_expired, self._db))
        provider_keys.erase_replaced(self._db)
        return erased

    def _erase_expired(self, limit: int) -> int:
        self._effects.after_erasure(erased := erasure.erase_expired(self._db, limit))
        return len(erased)

    def _resend_deliveries(self, limit: int) -> int:
        due = outbox.take_due(self._db, limit, hold=self._store.lease / 3)
        for delivery in due:
            self._effects.wake_delivery(delivery.id, delivery.url)
        return len(due)

    def _resend_relays(self, limit: int) -> int:
        due = delegations.take_due(self._db, limit, hold=self._store.lease / 3)
        for one in set(due):
            self._effects.wake_relay(one.parent_id, one.app_id, one.tenant_key)
        return len(due)

    def _attend_to_due_turns(self, limit: int) -> int:
        return sum(Pool(TURNS_AT_ONCE).imap_unordered(self._attend_to_turn, renewals.due(self._db, limit)))

    def _attend_to_lapsed_calls(self, limit: int) -> int:
        return sum(Pool(TURNS_AT_ONCE).imap_unordered(self._attend_to_call, host_calls.lapsed(self._db, limit)))

    def _attend_to_turn(self, invocation_id: str) -> bool:
        def attend(change: TurnChange) -> None:
            prompt_tokens = partial(self._store.prompt_tokens, change.session, change.turn)
            leases.attend(change, self._store.spec(change.turn), prompt_tokens)

        return self._attend(invocation_id, attend)

    def _attend_to_call(self, call: HostCall) -> bool:
        if is_done := self._attend(call.invocation_id, partial(waiting.lose_lease, lapsed=call)):
            with suppress(Unavailable):  # it is then seen to again
                host_calls.forget_lease(self._db, call)
        return is_done

    def _attend(self, invocation_id: str, transition: Callable[[TurnChange], None]) -> bool:
        try:
            self._effects.on_turn(None, invocation_id, transition)
        except Refusal:  # erased meanwhile
            pass
        except Unavailable:
            return False
        except Exception:  # one turn must not keep the reaper from the others
            log.exception("cannot attend to the turn", invocation_id=invocation_id)
            return False
        return True


def _alone(lock: Semaphore, work: Callable[[], object]) -> None:
    if lock.acquire(blocking=False):
        try:
            work()
        except Unavailable as error:
            log.warning("upkeep cannot reach Postgres", error=str(error))
        finally:
            lock.release()


def _in_batches(work: Callable[[int], int]) -> int:
    done = 0
    for _ in range(BATCHES_A_PASS):
        done += (count := work(BATCH))
        if count < BATCH:
            break
    return done
