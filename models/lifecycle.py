"""How a turn ends. Every cause goes through settle()."""

from models import clocks, deliveries, nudges, tool_calls, usage
from models.change import Change
from models.codec import Json
from models.records import Failure, Message, Status, StopReason
from models.structured_output import UNSATISFIED

UNFINISHED = {"code": "tool_call_abandoned", "message": "The turn ended before this call had a result."}


def settle(change: Change, status: Status, *, keeps_work: bool, refused_input: bool = False) -> None:
    session, turn = change.session, change.turn
    tool_calls.answer(change, [tool_calls.result(call.id, UNFINISHED, is_error=True) for call in turn.progress.calls])
    nudges.expire(change)
    if not keeps_work:
        _omit(change, refused_input)
    if not keeps_work or turn.progress.has_passing_blocks:
        session.epoch += 1
    if status != "cancelled":
        session.usage = usage.total(session.usage, turn.usage)
    turn.secrets, turn.ended_at = None, change.now
    change.move_to(status)
    change.restart_retention()
    deliveries.notify(change, "invocation.settled")


def _omit(change: Change, refused_input: bool) -> None:
    change.omit_work_from = change.turn.first_sequence
    if refused_input:
        change.omit_all_from = change.session.accepted_sequence + 1
    for message in change.written(Message):
        message.omitted = refused_input or message.role != "user"


def finish(change: Change, reason: StopReason, spec: Json) -> None:
    """Ends a turn at a seam, where its transcript is coherent."""
    turn = change.turn
    if "structured_output" in spec and turn.progress.output is None:
        fault = turn.progress.output_fault
        turn.error = Failure("structured_output_unsatisfied", UNSATISFIED[fault], {"reason": fault})
        settle(change, "failed", keeps_work=True)
        return
    turn.stop_reason = reason
    if reason == "end_turn":
        for message in [message for message in change.written(Message) if message.role == "assistant"]:
            message.is_answer = True
    settle(change, "completed" if reason in ("end_turn", "interrupted") else "incomplete", keeps_work=True)


def fail(change: Change, error: Failure, *, refused_input: bool = False) -> None:
    change.turn.error = error
    settle(change, "failed", keeps_work=False, refused_input=refused_input)


def fail_if_overdue(change: Change) -> bool:
    if missed := clocks.overdue(change.turn, change.now):
        message = f"The turn ran past its {missed.scope.replace('_', ' ')} time limit."
        fail(change, Failure("deadline_exceeded", message, {"scope": missed.scope}))
    return bool(missed)


def cancel(change: Change) -> None:
    if change.turn.is_live:
        settle(change, "cancelled", keeps_work=False)


def interrupt(change: Change, spec: Json) -> None:
    """Ends a turn that is at a seam; asks its worker to, if it has one."""
    turn = change.turn
    if turn.lease_expires_at and turn.lease_expires_at > change.now:
        turn.progress.interrupted = True
    elif turn.is_live and not fail_if_overdue(change):
        finish(change, "interrupted", spec)
