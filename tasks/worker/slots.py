"""Fair shares of a worker: no tenant or endpoint can take all of it, and the one with least running goes next."""

from collections import Counter, deque
from collections.abc import Callable

from gevent.event import Event


class Slots:
    def __init__(self, total: int, per_lane: int) -> None:
        self._free, self._per_lane = total, per_lane
        self._running: Counter[str] = Counter()
        self._queues: dict[str, deque[Event]] = {}
        self._queued_ids: set[str] = set()

    def run(self, lane: str, work_id: str, work: Callable[[], None]) -> None:
        """Waits for a slot and does the work, unless the same work is already waiting."""
        if self._free and self._running[lane] < self._per_lane:
            self._take(lane)
        elif work_id in self._queued_ids:
            return
        else:
            self._queued_ids.add(work_id)
            self._queues.setdefault(lane, deque()).append(granted := Event())
            granted.wait()
            self._queued_ids.remove(work_id)
        try:
            work()
        finally:
            self._give_back(lane)

    def open_up(self) -> None:
        """Lets all that is waiting through, at shutdown."""
        self._free = self._per_lane = 1 << 30
        while self._grant_next():
            pass

    def _take(self, lane: str) -> None:
        self._free -= 1
        self._running[lane] += 1

    def _give_back(self, lane: str) -> None:
        self._free += 1
        self._running[lane] -= 1
        if not self._running[lane]:
            del self._running[lane]
        self._grant_next()

    def _grant_next(self) -> bool:
        lane = min(self._queues, key=self._running.__getitem__, default=None)
        if lane is None or self._running[lane] >= self._per_lane:
            return False
        self._take(lane)
        self._queues[lane].popleft().set()
        if not self._queues[lane]:
            del self._queues[lane]
        return True
