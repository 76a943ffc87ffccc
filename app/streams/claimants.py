"""The claims that wait in this process. Each offer wakes one of them, so an idle one costs nothing."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gevent.event import Event

from models.domain.host_calls import Offer, Want

Pool = tuple[str, str, str]  # an App, an Agent and a tool's name


class Claimant:
    def __init__(self, want: Want) -> None:
        self.want, self.is_woken = want, Event()
        self.offers: dict[str, Offer] = {}  # that it was woken for and may not have taken, by call ID


class Claimants:
    def __init__(self) -> None:
        self._waiting: defaultdict[Pool, dict[Claimant, None]] = defaultdict(dict)  # the longest first

    @contextmanager
    def waiting(self, want: Want) -> Iterator[Claimant]:
        claimant, pools = Claimant(want), [(want.app_id, want.agent_key, name) for name in want.names]
        for pool in pools:
            self._waiting[pool][claimant] = None
        try:
            yield claimant
        finally:
            for pool in pools:
                del self._waiting[pool][claimant]
                if not self._waiting[pool]:
                    del self._waiting[pool]
            for offer in claimant.offers.values():
                self.offer(offer)

    def offer(self, offer: Offer) -> None:
        """To one that has no other offer, if there is one."""
        takers = (
            one for one in self._waiting.get((offer.app_id, offer.agent_key, offer.name), ()) if one.want.takes(offer)
        )
        if first := next(takers, None):
            taker = next((one for one in takers if not one.offers), first) if first.offers else first
            taker.offers[offer.id] = offer
            taker.is_woken.set()

    def all(self) -> set[Claimant]:
        return {claimant for pool in self._waiting.values() for claimant in pool}
