"""The task that runs a turn, within its tenant's share of the worker."""

import time
from contextlib import suppress
from functools import partial

import structlog

from models.errors import Refusal, Unavailable
from tasks.turn.kit import Kit
from tasks.turn.segment import run_segment
from tasks.worker.drain import HAND_ON_SECONDS
from tasks.worker.heartbeat import Heartbeat, Lease, Stopped
from tasks.worker.slots import Slots

log = structlog.get_logger()


class Turns:
    def __init__(self, kit: Kit, heartbeat: Heartbeat) -> None:
        self._kit, self._heartbeat = kit, heartbeat
        at_once = kit.runtime.settings.worker_turns
        self.slots = Slots(at_once, per_lane=max(1, at_once * 3 // 4))

    def run(self, invocation_id: str, lane: str) -> None:
        self.slots.run(lane, invocation_id, partial(self._run_segment, invocation_id, lane))

    def _run_segment(self, invocation_id: str, lane: str) -> None:
        if self._kit.drain.has_begun:
            time.sleep(HAND_ON_SECONDS)
            return self._kit.runtime.effects.wake_turn(invocation_id, lane)
        lease = Lease(invocation_id)
        try:
            with self._heartbeat.holding(lease), suppress(Refusal, Stopped):  # a Refusal: the Session was erased
                run_segment(self._kit, lease)
        except Unavailable as error:
            log.warning("left the turn to the reaper", invocation_id=invocation_id, error=str(error))
