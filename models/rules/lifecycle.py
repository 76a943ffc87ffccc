"""How a turn ends. Every cause goes through settle()."""

from models.domain import deadlines, usage
from models.domain.spec import Spec
from models.domain.turns import Failure, Status, StopReason
from models.rules import line, nudges, outgoing, tool_calls
from models.rules.change import Omission, TurnChange
from models.rules.effects import Stop
from models.rules.structured_output import UNSATISFIED


def settle(change: TurnChange, status: Status, omission: Omission | None = None) -> None:
    session, turn = change.session, change.turn
    tool_calls.abandon(change)
    nudges.expire(change)
    if omission:
        change.whole.omission = omission
        for message in change.new_messages:
            message.omitted = omission.covers(message)
    if omission or turn.progress.has_passing_blocks:
        session.epoch += 1
    if status != "cancelled":
        session.usage = usage.total(session.usage, turn.usage)
    turn.secrets = turn.progress.mcp_sessions = None
    turn.ended_at = change.now
    change.move_to(status)
    change.whole.restart_retention()
    outgoing.notify(change, "invocation.settled")
    if turn.has_begun:
        line.begin_next(change.whole)
    else:
        line.leave(change)


def finish(change: TurnChange, reason: StopReason, spec: Spec) -> None:
    """Ends a turn at a seam, where its transcript is coherent."""
    turn = change.turn
    if spec.structured_output and turn.progress.output is None:
        fault = turn.progress.output_fault
        fail(change, Failure("structured_output_unsatisfied", UNSATISFIED[fault], {"reason": fault}))
        return
    turn.stop_reason = reason
    if reason == "end_turn":
        for message in change.new_messages:
            message.is_answer = message.role == "assistant"
    settle(change, "completed" if reason in ("end_turn", "interrupted") else "incomplete")


def fail(change: TurnChange, error: Failure, *, refused_input: bool = False) -> None:
    """What the turn did has happened, so later turns see it. They lose only what a provider would refuse again."""
    change.turn.error = error
    refused = Omission(change.session.accepted_sequence + 1, spares_input=False)
    settle(change, "failed", refused if refused_input else None)


def fail_if_overdue(change: TurnChange) -> bool:
    if missed := deadlines.overdue(change.turn, change.now):
        message = f"The turn ran past its {missed.scope.replace('_', ' ')} time limit."
        fail(change, Failure("deadline_exceeded", message, {"scope": missed.scope}))
    return bool(missed)


def cancel(change: TurnChange) -> None:
    turn = change.turn
    if turn.is_live:
        settle(change, "cancelled", Omission(turn.first_sequence, spares_input=True) if turn.has_begun else None)


def interrupt(change: TurnChange, spec: Spec, *, immediate: bool = False) -> None:
    """Ends a turn that is at a seam; asks its worker to, if it has one. Only the worker has all that was said."""
    turn = change.turn
    if turn.lease_expires_at and turn.lease_expires_at > change.now:
        turn.progress.interrupted = True
        if immediate and turn.lease_token:
            turn.must_hang_up = True
            change.whole.effects.append(Stop(turn.lease_token))
    elif turn.is_live and not fail_if_overdue(change):
        finish(change, "interrupted", spec)
