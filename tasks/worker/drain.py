"""A worker's drain: on SIGTERM, model calls in flight finish and their turns are handed on."""

from gevent.event import Event

# A draining worker may still be given wake-ups, its own among them. It holds each this long before passing it on.
HAND_ON_SECONDS = 0.3


class Drain:
    def __init__(self) -> None:
        self._begun = Event()

    @property
    def has_begun(self) -> bool:
        return bool(self._begun.is_set())

    def begin(self) -> None:
        self._begun.set()

    def pause(self, seconds: float) -> None:
        """Sleeps, but no longer once the drain has begun."""
        self._begun.wait(seconds)
