"""When a provider throttles a key or is down, a worker's turns back off together, and one at a time tries again."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import LRUCache

from models.domain.turns import Failure
from tasks.providers.account import Account
from tasks.worker.drain import Drain

TURNS_TO_ENGAGE = 3  # so that no single bad request holds the others up
LONGEST_PAUSE = 4  # times the first


class Brake:
    """For one key and one model, which is how providers set their limits."""

    def __init__(self, first_pause: float) -> None:
        self._first_pause = self._pause = first_pause
        self._refused_turns: set[str] = set()  # since the provider last answered
        self._probes = 0  # tries in flight that began while the brake was on
        self.next_try_at = self.failed_at = 0.0
        self.failure: Failure | None = None  # the latest, while the brake is on

    def note(self, turn_id: str, failure: Failure, retry_after: float, *, is_certain: bool = False) -> None:
        """`is_certain` says that the request cannot have been the cause."""
        if not self.failure:
            self._refused_turns.add(turn_id)
        if self.failure or is_certain or len(self._refused_turns) >= TURNS_TO_ENGAGE:
            self.failure, self.failed_at = failure, time.monotonic()
            self.next_try_at = max(self.next_try_at, self.failed_at + max(self._pause, retry_after))

    def release(self) -> None:
        self._refused_turns.clear()
        self.failure, self._pause, self.next_try_at = None, self._first_pause, 0

    def take_a_try(self) -> bool:
        if not self.failure:
            return True
        if self._probes or (now := time.monotonic()) < self.next_try_at:
            return False
        self._pause = min(2 * self._pause, LONGEST_PAUSE * self._first_pause)
        self.next_try_at = now + self._pause
        return True

    @contextmanager
    def trying(self) -> Iterator[None]:
        """A silent endpoint then holds one turn at a time for its timeout."""
        is_probe = bool(self.failure)
        self._probes += is_probe
        try:
            yield
        finally:
            self._probes -= is_probe

    def wait_for_a_try(self, seconds: float, drain: Drain) -> bool:
        """Turns look at random times, so they do not all return at once."""
        give_up_at = time.monotonic() + seconds
        while time.monotonic() < give_up_at and not drain.has_begun:
            drain.pause(self._first_pause * random.uniform(0, 2))
            if self.take_a_try():
                return True
        return False


class Brakes:
    def __init__(self, first_pause: float) -> None:
        self._first_pause = first_pause
        self._known: LRUCache[int, Brake] = LRUCache(10_000)

    def of(self, account: Account, model_id: str) -> Brake:
        key = hash((account, model_id))  # so that no key stays in memory
        if not (brake := self._known.get(key)):
            brake = self._known[key] = Brake(self._first_pause)
        return brake
