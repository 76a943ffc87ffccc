"""The turns that this process has just admitted, so that a stream which follows at once needs no read."""

import time
from typing import NamedTuple

from models.domain.scope import Scope
from models.reads.feed import TurnWithMessages
from tasks.bus.signals import Notice

FRESH_SECONDS, MOST_KEPT = 0.25, 200


class Kept(NamedTuple):
    key_id: str
    until: float
    found: TurnWithMessages


class JustAdmitted:
    """Each is given out once, and only while its Session is not known to have moved on."""

    def __init__(self) -> None:
        self._by_turn: dict[str, Kept] = {}
        self._steps: dict[str, int] = {}  # the most that each Session has been heard to have taken

    def keep(self, scope: Scope, found: TurnWithMessages) -> None:
        self._by_turn[found.turn.id] = Kept(scope.id, time.monotonic() + FRESH_SECONDS, found)
        if len(self._by_turn) > MOST_KEPT:
            del self._by_turn[next(iter(self._by_turn))]

    def note(self, notice: Notice) -> None:
        self._steps[notice.session_id] = max(notice.steps, self._steps.get(notice.session_id, 0))

    def take(self, scope: Scope, invocation_id: str) -> TurnWithMessages | None:
        kept = self._by_turn.pop(invocation_id, None)
        if not kept or kept.key_id != scope.id or time.monotonic() > kept.until:
            return None
        session = kept.found.session
        return kept.found if self._steps.get(session.id, 0) <= session.position.steps else None

    def forget(self) -> None:
        self._by_turn.clear()
        self._steps.clear()
