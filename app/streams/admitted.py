"""The turns that this process has just admitted, so that a stream which follows at once needs no read."""

import time
from typing import NamedTuple

from models.domain.scope import Scope
from models.reads.feed import TurnWithMessages

FRESH_SECONDS, MOST_KEPT = 0.25, 200


class Kept(NamedTuple):
    key_id: str
    until: float
    found: TurnWithMessages


class JustAdmitted:
    """Notices bring such a stream up to date, as they do one that has read."""

    def __init__(self) -> None:
        self._by_turn: dict[str, Kept] = {}

    def keep(self, scope: Scope, found: TurnWithMessages) -> None:
        self._by_turn[found.turn.id] = Kept(scope.id, time.monotonic() + FRESH_SECONDS, found)
        if len(self._by_turn) > MOST_KEPT:
            del self._by_turn[next(iter(self._by_turn))]

    def take(self, scope: Scope, invocation_id: str) -> TurnWithMessages | None:
        kept = self._by_turn.pop(invocation_id, None)
        return kept.found if kept and kept.key_id == scope.id and time.monotonic() < kept.until else None

    def forget(self) -> None:
        self._by_turn.clear()
