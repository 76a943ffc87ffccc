"""How long a run lasts, in seconds or in turns, with its faults spread evenly over it."""

import asyncio
import time

CLIENTS, SECONDS_BETWEEN_FAULTS = 32, 2.4


class Pace:
    def __init__(self, seconds, turns, faults, clients=CLIENTS):
        self._seconds, self._turns, self.clients = seconds, turns, clients
        self.faults = int(seconds / SECONDS_BETWEEN_FAULTS) if faults is None else faults
        self._turns_begun, self.is_abandoned = 0, False

    def begin(self):
        self._began_at = time.monotonic()

    @property
    def progress(self):
        if self._turns:
            return self._turns_begun / self._turns
        return (time.monotonic() - self._began_at) / self._seconds

    @property
    def is_over(self):
        return self.is_abandoned or self.progress >= 1

    def take_turn(self):
        """Whether another turn may begin."""
        if self.is_over:
            return False
        self._turns_begun += 1
        return True

    async def time_for_fault(self, number):
        """Waits for it. False if it will never come."""
        while not self.is_abandoned and self.progress < (number + 1) / (self.faults + 1):
            await asyncio.sleep(0.02)
        return not self.is_abandoned
