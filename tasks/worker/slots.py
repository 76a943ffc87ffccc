"""Fair shares of something scarce: no tenant or endpoint can take it all, and the one that holds least goes next."""

from collections import Counter, deque
from typing import NamedTuple

from gevent.event import Event


class Waiter(NamedTuple):
    amount: int
    granted: Event


class Slots:
    def __init__(self, total: int, per_lane: int) -> None:
        self.free, self.per_lane = total, per_lane
        self._held: Counter[str] = Counter()
        self._queues: dict[str, deque[Waiter]] = {}

    def room_for(self, lane: str) -> int:
        return min(self.free, self.per_lane - self._held[lane])

    def take(self, lane: str, amount: int = 1) -> None:
        """Waits until it may. No amount is more than `per_lane`."""
        if not self._queues and amount <= self.room_for(lane):
            return self._book(lane, amount)
        self._queues.setdefault(lane, deque()).append(waiter := Waiter(amount, Event()))
        self._grant()
        try:
            waiter.granted.wait()
        except BaseException:
            if waiter.granted.is_set():
                self._book(lane, -amount)
            else:
                self._leave_queue(lane, waiter)
            self._grant()
            raise

    def give_back(self, lane: str, amount: int = 1) -> None:
        self._book(lane, -amount)
        self._grant()

    def open_up(self) -> None:
        """Lets all that is waiting through, at shutdown."""
        self.free = self.per_lane = 1 << 30
        self._grant()

    def _book(self, lane: str, amount: int) -> None:
        self.free -= amount
        self._held[lane] += amount
        if not self._held[lane]:
            del self._held[lane]

    def _leave_queue(self, lane: str, waiter: Waiter) -> None:
        self._queues[lane].remove(waiter)
        if not self._queues[lane]:
            del self._queues[lane]

    def _grant(self) -> None:
        while self._queues:
            lane = min(self._queues, key=self._held.__getitem__)
            if (waiter := self._queues[lane][0]).amount > self.room_for(lane):
                return
            self._book(lane, waiter.amount)
            self._leave_queue(lane, waiter)
            waiter.granted.set()


class Holding:
    """What one piece of work holds of some Slots."""

    def __init__(self, slots: Slots, lane: str) -> None:
        self._slots, self._lane, self.amount = slots, lane, 0

    def take(self, amount: int = 1) -> None:
        """In place of what it held, so that no two can wait for each other."""
        self.close()
        self._slots.take(self._lane, amount := min(amount, self._slots.per_lane))
        self.amount = amount

    def close(self) -> None:
        if self.amount:
            self._slots.give_back(self._lane, self.amount)
            self.amount = 0
