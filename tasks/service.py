"""A worker: its parts, put together as Celery tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import gevent
import structlog
from celery import Celery, signals
from kombu import Queue

from tasks.admitting import Admitting
from tasks.bus import wake_ups
from tasks.deliver import Deliveries
from tasks.firing import Firings
from tasks.fitness import Fitness
from tasks.relay import Relays
from tasks.runtime import Runtime, running
from tasks.telemetry.presence import Presence
from tasks.turn.kit import Kit
from tasks.turn.turns import Turns
from tasks.upkeep import Upkeep
from tasks.worker import monitoring
from tasks.worker.drain import Drain
from tasks.worker.heartbeat import Heartbeat

log = structlog.get_logger()


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._drain = runtime, Drain()
        self._kit, fitness = Kit.of(runtime, self._drain), Fitness(runtime)
        self._heartbeat = Heartbeat(runtime.settings, runtime.link, self._kit.contexts.forget)
        self._presence = Presence(runtime.link, "worker", self._heartbeat.count)
        self._turns = Turns(self._kit, self._heartbeat, fitness)
        self._deliveries = Deliveries(runtime, self._drain, fitness)
        admitting = Admitting(runtime, fitness)
        self._relays, self._upkeep = Relays(runtime, admitting), Upkeep(runtime, Firings(runtime, admitting))

    @contextmanager
    def serving(self, celery: Celery) -> Iterator[None]:
        tasks: dict[str, Callable[..., None]] = {
            wake_ups.RUN_SEGMENT: self._turns.run,
            wake_ups.DELIVER: self._deliveries.run,
            wake_ups.RELAY: self._relays.run,
            wake_ups.REAP: self._reap,
            wake_ups.SWEEP: self._upkeep.sweep_unless_busy,
        }
        for name, work in tasks.items():
            celery.task(name=name, shared=False)(work)
        celery.amqp.queues.select_add(Queue(self._turns.own_queue, no_declare=True))  # so it leaves no key behind
        monitoring.install()
        signals.worker_shutting_down.connect(self._on_signal)
        lent = self._kit.clients, self._kit.mcp, self._kit.audiences
        with running(self._runtime, self._presence, self._heartbeat, *lent, self._turns):
            yield

    def _reap(self) -> None:
        if not self._heartbeat.follows_an_outage:  # workers that hold paid replies first get to renew their leases
            self._upkeep.reap_unless_busy()
        self._upkeep.catch_up_unless_busy()

    def _on_signal(self, **_: object) -> None:
        gevent.spawn(self._begin_drain)  # nothing may wait in a signal handler

    def _begin_drain(self) -> None:
        log.info("draining", turns=self._heartbeat.count())
        self._drain.begin()
        self._turns.shares.open_up()
        self._deliveries.slots.open_up()
        gevent.spawn_later(self._runtime.settings.drain_seconds, self._heartbeat.stop_every_turn)
