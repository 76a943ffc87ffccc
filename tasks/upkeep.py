"""What beat asks for: reaping what is due, and sweeping what has expired."""

import threading
from collections.abc import Callable
from functools import partial

import structlog
from gevent.pool import Pool

from models import erasure, leases, outbox, provider_keys, store
from models.change import Change
from models.errors import Refusal, Unavailable
from tasks import effects, wake_ups
from tasks.celery_app import celery_app

log = structlog.get_logger()

BATCH, BATCHES_A_PASS = 500, 100

# A pass can outlast beat's period, and a second beat doubles its messages; one pass at a time does for them all.
_reaping, _sweeping = threading.Lock(), threading.Lock()


@celery_app.task(name=wake_ups.REAP)
def reap_task() -> None:
    _alone(_reaping, reap)


@celery_app.task(name=wake_ups.SWEEP)
def sweep_task() -> None:
    _alone(_sweeping, sweep)


def _alone(lock: threading.Lock, work: Callable[[], int]) -> None:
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


def reap() -> int:
    """Returns how many turns needed attention."""
    _in_batches(_resend_deliveries)
    return _in_batches(lambda limit: sum(Pool(4).imap_unordered(_attend, leases.due(limit))))


def _resend_deliveries(limit: int) -> int:
    for delivery in (due := outbox.take_due(limit)):
        effects.wake_delivery(delivery.id, delivery.url)
    return len(due)


def _attend(invocation_id: str) -> bool:
    def attend(change: Change) -> None:
        leases.attend(change, store.load_spec(change.turn.spec_id))

    try:
        effects.transact(partial(store.load_turn, None, invocation_id), attend)
    except Refusal:  # erased meanwhile
        pass
    except Unavailable:
        return False
    except Exception:  # one turn must not keep the reaper from the others
        log.exception("cannot attend to the turn", invocation_id=invocation_id)
        return False
    return True


def sweep() -> int:
    """Returns how many Sessions were erased."""
    erased = _in_batches(erasure.erase_expired)
    _in_batches(erasure.erase_orphaned_specs)
    _in_batches(outbox.erase_old_failures)
    provider_keys.erase_replaced()
    return erased
