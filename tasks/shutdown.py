"""A worker's start and its drain: on SIGTERM, model calls in flight finish and their turns are handed on."""

from collections.abc import Callable

import gevent
import structlog
from celery import signals
from gevent.event import Event

from models.settings import settings
from tasks import heartbeat, logs, presence
from tasks.collector import tune_collector

log = structlog.get_logger()

# A draining worker may still be given wake-ups, its own among them. It holds each this long before passing it on.
HAND_ON_SECONDS = 0.3

draining = Event()
on_drain: list[Callable[[], None]] = []


@signals.setup_logging.connect
def _own_logging(**_: object) -> None:
    logs.configure()


@signals.worker_init.connect
def _start(**_: object) -> None:
    heartbeat.start()
    presence.keep_reporting("worker", heartbeat.count)
    tune_collector()


@signals.worker_shutting_down.connect
def _drain(**_: object) -> None:
    gevent.spawn(_drain_now)  # this is a signal handler, in which nothing may wait


def _drain_now() -> None:
    log.info("draining", turns=heartbeat.count())
    draining.set()
    for callback in on_drain:
        callback()
    gevent.spawn_later(settings().drain_seconds, heartbeat.stop_all)


@signals.worker_shutdown.connect
def _flush(**_: object) -> None:
    presence.leave()
