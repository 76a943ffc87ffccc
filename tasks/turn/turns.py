"""The task that runs a turn: if this worker can, and once its tenant's share has room."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

import gevent
import structlog
from gevent.pool import Group

from models.errors import Refusal, Unavailable
from models.storage import renewals
from tasks.bus import wake_ups
from tasks.fitness import Fitness
from tasks.turn.checkpoints import Checkpoints
from tasks.turn.kit import Kit
from tasks.turn.segment import run_segment
from tasks.worker.drain import HAND_ON_SECONDS
from tasks.worker.heartbeat import Heartbeat, Lease, Stopped
from tasks.worker.shares import SUSPECTS_TOGETHER, Share, Shares

log = structlog.get_logger()

LOOKS_A_LEASE, BUSY_LOOK_SECONDS, MOST_A_LOOK = 6, 1, 1000
CLOCK_SECONDS = 5


class Turns:
    def __init__(self, kit: Kit, heartbeat: Heartbeat, fitness: Fitness) -> None:
        self._kit, self._runtime, self._heartbeat, self._fitness = kit, kit.runtime, heartbeat, fitness
        self.shares = Shares(kit.runtime.settings)
        self._waiting: set[str] = set()  # here, for their share
        # For the turns that it finds overlooked. On the shared queue, a full worker might take their every wake-up.
        self.own_queue = wake_ups.own_queue()
        self._running = Group()

    def start(self) -> None:
        self._running.spawn(self._keep_looking)
        self._running.spawn(self._keep_time)

    def stop(self) -> None:
        self._running.kill()

    def run(self, invocation_id: str, lane: str) -> None:
        if invocation_id in self._waiting:
            return
        lease = Lease(invocation_id)
        try:
            # A Refusal means that the Session was erased.
            with suppress(Refusal, Stopped), closing(Share(self.shares, lane)) as share:
                if run := self._when_ready(lease, lane, share):
                    with self._heartbeat.holding(lease):
                        run_segment(self._kit, run, share)
        except Unavailable as error:
            self._runtime.link.troubles.note("cannot start turns", error)

    def _when_ready(self, lease: Lease, lane: str, share: Share) -> Checkpoints | None:
        """The turn, loaded. None if it is no longer queued, or is left to another worker."""
        turn_id, wake = lease.invocation_id, self._runtime.effects.wake_turn
        if not self.shares.turns.room_for(lane):
            wake(turn_id, lane)  # an idle worker has waited longest for a wake-up, so it gets this one
        run = self._load_after(share.slot.take, lease, lane)
        if run and run.turn.progress.stalls >= min(SUSPECTS_TOGETHER):
            run = self._load_after(partial(share.wait_as_a_suspect, run.turn.progress.stalls), lease, lane)
        if run and self._fitness.should_leave(run.turn, run.now()):
            if self._fitness.may_hand_on(turn_id):
                wake(turn_id, lane)
            return None
        return run

    def _load_after(self, wait: Callable[[], None], lease: Lease, lane: str) -> Checkpoints | None:
        self._waiting.add(lease.invocation_id)
        try:
            wait()
        finally:
            self._waiting.discard(lease.invocation_id)
        if self._kit.drain.has_begun:
            time.sleep(HAND_ON_SECONDS)
            self._runtime.effects.wake_turn(lease.invocation_id, lane)
            return None
        run = Checkpoints(self._runtime, lease, self._kit.handovers.take(lease.invocation_id))
        return run if run.turn.status == "queued" else None

    def _keep_looking(self) -> None:
        """For turns whose wake-up was lost, or lies in a full worker. It writes nothing, however long the backlog."""
        period = self._runtime.settings.lease / LOOKS_A_LEASE
        while True:
            has_found = False
            if self.shares.turns.free and not (self._kit.drain.has_begun or self._runtime.sender.is_behind):
                try:
                    has_found = self._wake_overlooked(period)
                except Exception as error:
                    self._runtime.link.troubles.note("cannot look for queued turns", error)
            gevent.sleep(min(period.total_seconds(), BUSY_LOOK_SECONDS) if has_found else period.total_seconds())

    def _keep_time(self) -> None:
        """For the turns that it starts with no load, which would have told it the time."""
        handovers = self._kit.handovers
        while True:
            with suppress(Unavailable):
                asked_at = time.monotonic()
                handovers.set_clock(self._runtime.db.now(), asked_at)
            gevent.sleep(CLOCK_SECONDS)
            handovers.forget_all()  # most were for other workers, and an erasure must leave none

    def _wake_overlooked(self, age: timedelta) -> bool:
        woken: Counter[str] = Counter()
        for turn in renewals.long_queued(self._runtime.db, age, MOST_A_LOOK):
            lane = wake_ups.lane(turn.app_id + turn.tenant_key)
            if turn.id not in self._waiting and woken[lane] < self.shares.turns.room_for(lane):
                self._runtime.sender.wake(wake_ups.RUN_SEGMENT, turn.id, lane, queue=self.own_queue)
                woken[lane] += 1
        return bool(woken)
