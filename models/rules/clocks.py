"""Books a turn's time, and says when it next needs attention."""

from datetime import datetime, timedelta

from models.domain import deadlines
from models.domain.turns import Turn

MILLISECOND = timedelta(milliseconds=1)
# A live worker notices a deadline first, and may still reach a seam.
WORKER_GRACE = timedelta(seconds=2)


def stop_clocks(turn: Turn, now: datetime) -> None:
    """Books the time spent in the status that the turn is leaving."""
    elapsed = max(0, (now - turn.progress.since) // MILLISECOND)
    turn.deadline_at = deadlines.total(turn, now)
    if turn.status == "running":
        turn.progress.active_ms += elapsed
    elif turn.status == "waiting":
        turn.progress.waited_ms += elapsed
    turn.progress.since = now


def attention_time(turn: Turn) -> datetime | None:
    """When the reaper should next look at the turn, its lease apart."""
    if not turn.is_live or not (nearest := deadlines.nearest(turn)):
        return None
    return nearest.at + WORKER_GRACE if turn.status == "running" else nearest.at
