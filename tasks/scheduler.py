"""Beat's scheduler. It keeps no file, and outlives an outage of Redis."""

from typing import Any

from celery import beat

from tasks import bus, presence, wake_ups

MAX_BACKLOG = 10


class Scheduler(beat.Scheduler):
    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        """Skips a beat while Redis is down or earlier ones lie unread, so that none pile up."""
        presence.report("beat")
        try:
            if bus.client().llen(queue := wake_ups.QUEUES[entry.task]) < MAX_BACKLOG:
                bus.client().lpush(queue, wake_ups.message(entry.task))
        except bus.REDIS_ERRORS as error:
            beat.warning("cannot reach Redis: %s", error)

    @property
    def producer(self) -> None:
        """Celery's own would block the schedule until Redis answers."""
