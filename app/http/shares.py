"""Something scarce in a process, shared so that no App, and no tenant of one, can take it all."""

from collections import Counter
from dataclasses import dataclass, field

from gevent.event import Event

from models.domain.scope import Scope
from models.errors import Unavailable

QUEUE_SECONDS = 30

Holder = str | tuple[str, str | None]  # an App, or its keys for one tenant


@dataclass(eq=False)
class Share:
    holders: tuple[Holder, Holder]
    amount: int
    granted: Event = field(default_factory=Event)


class Shares:
    """The more that a caller holds, the more it must leave free. Alone, it gets about a third."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity
        self._held: Counter[Holder] = Counter()
        self._waiting: list[Share] = []

    def take(self, scope: Scope, amount: int) -> Share:
        share = Share((scope.app_id, (scope.app_id, scope.tenant_key)), amount)
        if not self._grant(share):
            self._waiting.append(share)
            share.granted.wait(QUEUE_SECONDS)
            if not share.granted.is_set():
                self._waiting.remove(share)
                raise Unavailable("too many large requests at once")
        return share

    def give_back(self, share: Share, *, keep: int = 0) -> None:
        self._count(share, keep - share.amount)
        share.amount = keep
        self._waiting = [waiter for waiter in self._waiting if not self._grant(waiter)]

    def _grant(self, share: Share) -> bool:
        app, tenant = share.holders
        if self._held[app] + self._held[tenant] + share.amount > self._free:
            return False
        self._count(share, share.amount)
        share.granted.set()
        return True

    def _count(self, share: Share, amount: int) -> None:
        self._free -= amount
        for holder in share.holders:
            self._held[holder] += amount
            if not self._held[holder]:
                del self._held[holder]
