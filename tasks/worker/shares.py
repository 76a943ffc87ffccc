"""What a worker has to share among its turns, and what one turn holds of it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from models import catalog
from models.domain.media_headers import MIB
from models.settings import Settings
from tasks.worker.slots import Holding, Slots

SMALL_PROMPT_BYTES = 128 << 10  # which are not counted
RESTING_FOR_EACH_SLOT = 4
# A turn that was running whenever a worker died may be the cause. By the number of such deaths, how many of these
# suspects may run together. The last attempt runs apart from all the others, so only the cause uses up its attempts.
SUSPECTS_TOGETHER = {2: 100, 3: 10, 4: 1}
SUSPECT_ROOM = 100


def _three_quarters_each(total: int) -> Slots:
    return Slots(total, per_lane=max(1, total * 3 // 4))


class Shares:
    def __init__(self, settings: Settings) -> None:
        self.turns = _three_quarters_each(settings.worker_turns)
        self.resting = _three_quarters_each(settings.worker_turns * RESTING_FOR_EACH_SLOT)
        self.prompt_bytes = _three_quarters_each(settings.worker_prompt_mb * MIB)
        self.suspects = Slots(SUSPECT_ROOM, SUSPECT_ROOM)
        limits = {name: provider.max_concurrent_calls for name, provider in catalog.installed().items()}
        self.calls = {name: Slots(most, most) for name, most in limits.items() if most}

    def open_up(self) -> None:
        self.turns.open_up()
        self.suspects.open_up()


class Share:
    def __init__(self, shares: Shares, lane: str) -> None:
        self._shares, self._lane = shares, lane
        self.slot, self._rest = Holding(shares.turns, lane), Holding(shares.resting, lane)
        self._bytes, self._suspicion = Holding(shares.prompt_bytes, lane), Holding(shares.suspects, lane)

    def close(self) -> None:
        for holding in (self.slot, self._rest, self._bytes, self._suspicion):
            holding.close()

    def wait_as_a_suspect(self, stalls: int) -> None:
        self.slot.close()
        self._suspicion.take(SUSPECT_ROOM // SUSPECTS_TOGETHER.get(stalls, 1))
        self.slot.take()

    def needs_more_for(self, prompt_bytes: int) -> bool:
        held = self._bytes.amount
        return prompt_bytes > held + SMALL_PROMPT_BYTES and held < self._shares.prompt_bytes.per_lane

    def reserve(self, prompt_bytes: int) -> None:
        """Until the segment ends, since its history stays in memory for as long."""
        self._bytes.take(prompt_bytes)

    @contextmanager
    def calling(self, provider: str) -> Iterator[None]:
        """Within the provider's limit of calls at once. A turn that must wait for that lends its slot."""
        if not (calls := self._shares.calls.get(provider)):
            yield
            return
        if not calls.room_for(self._lane):
            self.lend_slot()
        with closing(Holding(calls, self._lane)) as call:
            call.take()
            yield

    def lend_slot(self) -> None:
        """A turn that rests still has a lease to renew, so their number is bounded too.

        One that holds bytes keeps its slot, since the turn that took it might wait for those bytes.
        """
        if self.slot.amount and not self._bytes.amount and self._shares.resting.room_for(self._lane):
            self._rest.take()
            self.slot.close()

    @property
    def has_lent_slot(self) -> bool:
        return bool(self._rest.amount)

    def take_slot_back(self) -> None:
        if self.has_lent_slot:
            self.slot.take()
            self._rest.close()
