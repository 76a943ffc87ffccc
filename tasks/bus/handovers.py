"""The state of turns that have just been queued. It is only a hint: if it is out of date, the claim's guard fails."""

import math
import time
from datetime import UTC, datetime, timedelta

from msgspec import Raw

from models.codec import decoder, encode
from models.domain.sessions import Message
from models.domain.state import Start
from models.domain.turns import Turn
from models.rules.change import Change
from tasks.bus.signals import Handover

MAX_BYTES, MOST_KEPT = 16 << 10, 1000  # every worker gets every one
FRESH, SLOWEST_READING_SECONDS = timedelta(seconds=1), 0.1

_decode = decoder(Start)


def of(change: Change, turn: Turn) -> Handover | None:
    """None unless the Change knows all that a load would find, and holds no secret."""
    part, before = change.of(turn), change.before
    is_known = not part.before or (before.turn and before.turn.id == turn.id)
    is_plain = not (change.session.line or change.omission or change.replacement)
    if not (is_known and is_plain) or turn.secrets or turn.progress.mcp_sessions:
        return None
    start = Start(
        change.now, change.session, turn, part.nudges, None, before.tenant, last_messages=change.written(Message)
    )
    return Handover(turn.id, Raw(encoded)) if len(encoded := encode(start)) <= MAX_BYTES else None


class Handovers:
    """Those that one worker has heard of."""

    def __init__(self) -> None:
        self._starts: dict[str, Raw] = {}
        self._clock_offset = -math.inf  # from this machine's stopwatch to Postgres's clock

    def set_clock(self, now: datetime, asked_at: float) -> None:
        if (answered_at := time.monotonic()) - asked_at < SLOWEST_READING_SECONDS:
            self._clock_offset = now.timestamp() - answered_at

    def keep(self, handover: Handover) -> None:
        self._starts[handover.invocation_id] = handover.start.copy()  # or it would keep the whole batch alive
        if len(self._starts) > MOST_KEPT:
            del self._starts[next(iter(self._starts))]

    def take(self, invocation_id: str) -> Start | None:
        """Only a fresh one, since a tenant's settings are not covered by the guard."""
        if not (raw := self._starts.pop(invocation_id, None)) or self._clock_offset == -math.inf:
            return None
        start, now = _decode(raw), datetime.fromtimestamp(time.monotonic() + self._clock_offset, UTC)
        if abs(now - start.now) > FRESH:
            return None
        start.now = max(start.now, now)
        return start

    def forget_all(self) -> None:
        self._starts.clear()
