"""Who runs a turn. A claim writes a random token, and only its holder may write the turn's next step."""

from datetime import datetime

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import ARRAY

from models import clocks, db, decide, lifecycle, tool_calls
from models.blocks import ToolResult
from models.change import Change
from models.records import Failure
from models.spec import Spec
from models.tables import invocations

MAX_STALLS = 5
OUTCOME_UNKNOWN = {
    "code": "outcome_unknown",
    "message": "The worker stopped during this call, so its outcome is unknown. It was not repeated.",
}


def claim(change: Change, token: str, spec: Spec) -> None:
    turn = change.turn
    if turn.status != "queued" or lifecycle.fail_if_overdue(change):
        return
    change.move_to("running")
    turn.attempt += 1
    turn.lease_token, turn.lease_expires_at = token, change.now + clocks.lease()
    unsafe = [call for call in tool_calls.for_worker(turn) if not call.repeatable]
    tool_calls.answer(change, [ToolResult(call.id, OUTCOME_UNKNOWN, is_error=True) for call in unsafe])
    decide.begin_segment(change, spec)


def release(change: Change, spec: Spec) -> None:
    """Hands a running turn on to any worker."""
    if change.turn.progress.interrupted:
        lifecycle.finish(change, "interrupted", spec)
    else:
        change.move_to("queued")


def attend(change: Change, spec: Spec) -> None:
    """Whatever a due turn needs: an ending, a new worker, or its wake-up again."""
    turn = change.turn
    if not turn.is_live or not _is_past(change.now, turn.attend_at, turn.lease_expires_at):
        return
    if lifecycle.fail_if_overdue(change):
        return
    if turn.status != "running":
        turn.attend_at = clocks.attention_time(turn, change.now)
        return
    turn.progress.stalls += 1
    if turn.progress.stalls < MAX_STALLS:
        release(change, spec)
    else:
        lifecycle.fail(change, Failure("internal", f"{MAX_STALLS} workers in a row stopped while running the turn."))


def _is_past(now: datetime, *times: datetime | None) -> bool:
    return any(time and time <= now for time in times)


class Held(Struct):
    lease_token: str


_ids, _tokens = (sa.any_(sa.cast(sa.bindparam(name), ARRAY(sa.Text))) for name in ("ids", "tokens"))
_ours = (invocations.c.id == _ids) & (invocations.c.lease_token == _tokens)
# Skips a row that a transition is writing, rather than wait for it and risk a deadlock.
_free = sa.select(invocations.c.id).where(_ours).with_for_update(key_share=True, skip_locked=True).correlate(None)
_renewed = invocations.update().where(invocations.c.id.in_(_free))
_renewed = _renewed.values(lease_expires_at=db.NOW + sa.cast(sa.bindparam("lease"), sa.Interval))
_RENEW = db.Query(sa.select(invocations.c.lease_token).where(_ours).add_cte(_renewed.cte("renewed")), Held)

_is_due = invocations.c.due_at <= sa.func.now()
_DUE = db.Prepared(
    sa.select(invocations.c.id).where(_is_due).order_by(invocations.c.due_at).limit(sa.bindparam("limit")), db.Id
)


def renew(turn_by_token: dict[str, str]) -> set[str]:
    """Extends leases, and returns the tokens that still hold one."""
    held = _RENEW.all(ids=list(turn_by_token.values()), tokens=list(turn_by_token), lease=clocks.lease())
    return {row.lease_token for row in held}


def due(limit: int) -> list[str]:
    return [row.id for row in _DUE.all(limit=limit)]
