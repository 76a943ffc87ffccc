"""Beat's scheduler. It keeps no file, and outlives an outage of Redis."""

from typing import Any

from celery import beat

from tasks.bus import wake_ups
from tasks.bus.link import REDIS_ERRORS, Link
from tasks.telemetry.presence import Presence

MAX_BACKLOG = 10


class Scheduler(beat.Scheduler):
    def setup_schedule(self) -> None:
        super().setup_schedule()
        self._link: Link = self.app.link
        self._presence = Presence(self._link, "beat")

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        """Skips a beat while Redis is down or earlier ones lie unread, so that none pile up."""
        self._presence.report()
        try:
            queue = self._link.prefix + wake_ups.QUEUES[entry.task]
            if self._link.redis.llen(queue) < MAX_BACKLOG:
                self._link.redis.lpush(queue, wake_ups.message(entry.task))
        except REDIS_ERRORS as error:
            self._link.troubles.note("cannot send to Redis", error)

    @property
    def producer(self) -> None:
        """Celery's own would block the schedule until Redis answers."""
