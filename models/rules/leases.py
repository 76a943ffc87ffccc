"""Who runs a turn. A claim writes a random token, and only its holder may write the turn's next step."""

from collections.abc import Callable, Sequence
from datetime import datetime

from models.domain.blocks import ReplyBlock
from models.domain.spec import Spec
from models.domain.turns import Failure
from models.rules import decide, lifecycle, side_records, tool_calls
from models.rules.change import TurnChange

MAX_STALLS = 5
OUTCOME_UNKNOWN = "The worker stopped during this call, so its outcome is unknown. It was not repeated."


def claim(change: TurnChange, token: str, spec: Spec) -> None:
    turn = change.turn
    if turn.status != "queued" or lifecycle.fail_if_overdue(change):
        return
    change.move_to("running")
    turn.attempt += 1
    turn.lease_token, turn.lease_expires_at = token, change.now + change.whole.lease
    unsafe = [call for call in turn.worker_calls if not call.repeatable]
    tool_calls.answer(change, [tool_calls.error(call.id, "outcome_unknown", OUTCOME_UNKNOWN) for call in unsafe])
    decide.begin_segment(change, spec)


def release(change: TurnChange, spec: Spec, said_so_far: Sequence[ReplyBlock] = ()) -> None:
    """Hands a running turn on to any worker, or ends one that has been interrupted."""
    if change.turn.must_hang_up and said_so_far:
        change.session.accepted_sequence = change.append("assistant", said_so_far).sequence
    if change.turn.progress.interrupted:
        lifecycle.finish(change, "interrupted", spec)
    else:
        change.move_to("queued")


def attend(change: TurnChange, spec: Spec, prompt_tokens: Callable[[], int] = int) -> None:
    """Whatever a due turn needs: an ending, a new worker, or its wake-up again."""
    turn = change.turn
    if not turn.is_live or not _is_past(change.now, turn.attend_at, turn.lease_expires_at):
        return
    if turn.status == "running" and not turn.worker_calls:
        side_records.record_lost_try(change, prompt_tokens())
    if lifecycle.fail_if_overdue(change):
        return
    if turn.status != "running":
        change.ask_for_attention()
        return
    turn.progress.stalls += 1
    if turn.progress.stalls < MAX_STALLS:
        release(change, spec)
    else:
        lifecycle.fail(change, Failure("internal", f"{MAX_STALLS} workers in a row stopped while running the turn."))


def _is_past(now: datetime, *times: datetime | None) -> bool:
    return any(time and time <= now for time in times)
