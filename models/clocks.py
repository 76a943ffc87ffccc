"""A turn's three clocks. The total clock stops while the turn waits; the active one runs only while it runs."""

from datetime import datetime, timedelta
from typing import NamedTuple

from models.records import Turn
from models.settings import settings

MILLISECOND = timedelta(milliseconds=1)
# A live worker notices a deadline first, and may still reach a seam.
WORKER_GRACE = timedelta(seconds=2)


class Deadline(NamedTuple):
    at: datetime
    scope: str


def lease() -> timedelta:
    return timedelta(seconds=settings().lease_seconds)


def resend_time(now: datetime) -> datetime:
    """When to suppose that a wake-up sent now was lost."""
    return now + lease() / 3


def deadline(turn: Turn) -> Deadline | None:
    """The nearest deadline of a live turn. One that waits without bound has none."""
    limits, progress = turn.limits, turn.progress
    if turn.status == "waiting":
        if limits.waiting_timeout_seconds is None:
            return None
        left = timedelta(seconds=limits.waiting_timeout_seconds, milliseconds=-progress.waited_ms)
        return Deadline(progress.since + left, "waiting")
    active_end = progress.since + timedelta(seconds=limits.active_timeout_seconds, milliseconds=-progress.active_ms)
    if turn.status == "running" and active_end < turn.deadline_at:
        return Deadline(active_end, "active_execution")
    return Deadline(turn.deadline_at, "total")


def overdue(turn: Turn, now: datetime) -> Deadline | None:
    nearest = deadline(turn)
    return nearest if nearest and nearest.at <= now else None


def total_deadline(turn: Turn, now: datetime) -> datetime:
    return turn.deadline_at + (now - turn.progress.since) if turn.status == "waiting" else turn.deadline_at


def stop_clocks(turn: Turn, now: datetime) -> None:
    """Books the time spent in the status that the turn is leaving."""
    elapsed = max(0, (now - turn.progress.since) // MILLISECOND)
    turn.deadline_at = total_deadline(turn, now)
    if turn.status == "running":
        turn.progress.active_ms += elapsed
    elif turn.status == "waiting":
        turn.progress.waited_ms += elapsed
    turn.progress.since = now


def attention_time(turn: Turn, now: datetime) -> datetime | None:
    """When the reaper should next look at the turn, its lease apart."""
    if not turn.is_live or not (nearest := deadline(turn)):
        return None
    if turn.status == "queued":
        return min(nearest.at, resend_time(now))
    return nearest.at + WORKER_GRACE if turn.status == "running" else nearest.at
