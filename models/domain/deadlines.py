"""A turn's three clocks. The total clock stops while the turn waits; the active one runs only while it runs."""

from datetime import datetime, timedelta
from typing import NamedTuple

from models.domain.turns import Turn


class Deadline(NamedTuple):
    at: datetime
    scope: str


def nearest(turn: Turn) -> Deadline | None:
    """The nearest deadline of a live turn. One that waits without bound has none."""
    limits, progress = turn.limits, turn.progress
    if turn.status == "in_line":
        return None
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
    deadline = nearest(turn)
    return deadline if deadline and deadline.at <= now else None


def total(turn: Turn, now: datetime) -> datetime:
    is_stopped = turn.status in ("waiting", "in_line")
    return turn.deadline_at + (now - turn.progress.since) if is_stopped else turn.deadline_at
