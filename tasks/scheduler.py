"""Beat's scheduler. It keeps no file, and outlives an outage of Redis."""

from typing import Any

from celery import beat

from tasks import bus, presence

MAX_BACKLOG = 10


class Scheduler(beat.Scheduler):
    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        """Skips a beat while Redis is down or earlier ones lie unread, so that none pile up."""
        presence.report("beat")
        try:
            if bus.client().llen("upkeep") < MAX_BACKLOG:
                self.app.send_task(entry.task, ignore_result=True, retry=False)
        except bus.REDIS_ERRORS as error:
            beat.warning("cannot reach Redis: %s", error)

    @property
    def producer(self) -> None:
        """Celery's own would block the schedule until Redis answers."""
