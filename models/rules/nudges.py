"""Input staged for a live turn: taken at a seam, withdrawn, or expired when the turn ends."""

from datetime import timedelta

from msgspec import structs, to_builtins

from models.codec import Json
from models.domain import views
from models.domain.blocks import Text
from models.domain.turns import Nudge, NudgeStatus
from models.errors import Refusal, not_found
from models.ids import new_id
from models.rules.change import TurnChange

MAX_PENDING = 8


def as_blocks(content: str | list[Json]) -> list[Text]:
    return [Text(content)] if isinstance(content, str) else [Text(block["text"]) for block in content]


def stage(change: TurnChange, content: str | list[Json], key: str | None, earlier: Nudge | None) -> Nudge:
    """`earlier` is the nudge that already has this idempotency key, if one does."""
    turn = change.turn
    if earlier:
        if as_blocks(earlier.content) != as_blocks(content):
            message = "This idempotency key was already used with different content."
            raise Refusal("idempotency_conflict", message, conflicting_paths=["/content"])
        return earlier
    if not turn.is_live:
        raise Refusal("invocation_not_active", f"The Invocation is already {turn.status}.", status=turn.status)
    if len(change.nudges) >= MAX_PENDING:
        raise Refusal("nudge_queue_full", f"The Invocation holds {MAX_PENDING} pending inputs.", limit=MAX_PENDING)
    # Strictly after the last one, since creation time is the order of consumption.
    created_at = change.now
    if change.nudges:
        created_at = max(created_at, change.nudges[-1].created_at + timedelta(microseconds=1))
    nudge = Nudge(new_id("npin"), turn.session_id, turn.id, key, content, created_at)
    change.nudges.append(nudge)
    change.whole.rows.append(nudge)
    return nudge


def withdraw(change: TurnChange, nudge: Nudge | None) -> Nudge:
    if nudge is None:
        raise not_found("pending input")
    if nudge.status == "pending":
        change.nudges = [pending for pending in change.nudges if pending.id != nudge.id]
        return _settle(change, nudge, "cancelled")
    if nudge.status != "cancelled":
        current = to_builtins(views.pending_input(nudge))
        raise Refusal("pending_input_settled", f"The input is already {nudge.status}.", pending_input=current)
    return nudge


def drain(change: TurnChange) -> None:
    for nudge in change.nudges:
        _settle(change, nudge, "drained", change.append("user", as_blocks(nudge.content)).sequence)
    change.nudges = []


def expire(change: TurnChange) -> None:
    for nudge in change.nudges:
        _settle(change, nudge, "expired")
    change.nudges = []


def _settle(change: TurnChange, nudge: Nudge, status: NudgeStatus, sequence: int | None = None) -> Nudge:
    settled = structs.replace(nudge, status=status, message_sequence=sequence, settled_at=change.now)
    change.whole.rows.append(settled)
    return settled
