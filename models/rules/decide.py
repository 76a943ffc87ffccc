"""The agent loop: from a model's reply, the limits, the interrupt flag and the nudges to the next step."""

from datetime import UTC

from models.catalog.prices import priced
from models.domain import usage
from models.domain.blocks import Reminder
from models.domain.reply import Charge, Reply
from models.domain.sessions import Message
from models.domain.spec import Outcome, Spec, ToolChoice
from models.domain.tools import Toolbox
from models.domain.turns import Failure, StopReason, Turn
from models.rules import budget, delegation, lifecycle, nudges, outgoing, tool_calls, waiting
from models.rules.change import TurnChange
from models.rules.structured_output import Faults

REVIEW = """<system-reminder>
Before you finish, review your work against the outcome and rubric below. Correct whatever falls short, \
then give your final answer in full. Do not mention this review.

Outcome: {description}

Rubric: {rubric}
</system-reminder>"""
UNPRICED = Failure(
    "budget_exceeded",
    "The turn or its tenant has a cost limit, but its model has no known price.",
    {"kind": "estimated_cost_unavailable"},
)


def begin_segment(change: TurnChange, spec: Spec) -> None:
    if change.turn.limits.max_estimated_cost_usd and not change.prices:
        lifecycle.fail(change, UNPRICED)
    else:
        advance(change, spec)


def advance(change: TurnChange, spec: Spec) -> None:
    """With work still owed: runs on, parks or stops."""
    turn = change.turn
    tool_calls.update(change, [call for call in turn.progress.calls if call.stage == "approved"], stage="open")
    if turn.worker_calls:
        return
    if reason := _must_stop(change):
        lifecycle.finish(change, reason, spec)
    elif turn.progress.calls:
        waiting.park(change)
    else:
        nudges.drain(change)


def decide(
    change: TurnChange, reply: Reply, spec: Spec, tools: Toolbox, faults: Faults, is_at_cap: bool = False
) -> None:
    progress = change.turn.progress
    cut_off_by = _length_limit(change, reply)
    message = _record(change, reply)
    tool_calls.open_calls(change, reply.calls, spec, tools, faults)
    must_stop = _must_stop(change) or ("max_estimated_cost" if is_at_cap else None)
    owes_review = spec.outcome and not progress.reviewed and not reply.is_empty

    if progress.interrupted:
        lifecycle.finish(change, "interrupted", spec)
    elif spec.ends_on_output and progress.output is not None:
        lifecycle.finish(change, "end_turn", spec)
    elif reply.stop == "length":
        lifecycle.finish(change, cut_off_by, spec)
    elif reply.calls or reply.stop == "paused" or owes_review:
        if must_stop:
            lifecycle.finish(change, must_stop, spec)
        elif reply.calls:
            outgoing.call_back(change, progress.calls, tools)
            delegation.start(change, progress.calls)
            advance(change, spec)
        elif reply.stop == "done" and message and spec.outcome:
            _ask_for_review(change, message, spec.outcome)
    elif change.nudges and not must_stop:
        nudges.drain(change)
    else:
        lifecycle.finish(change, "end_turn", spec)


def discard(change: TurnChange, charge: Charge, spec: Spec) -> None:
    """Counts a reply that was of no use and is to be asked for again, unless that has spent a limit."""
    count(change, charge)
    if reason := _must_stop(change):
        lifecycle.finish(change, reason, spec)


def fall_back(change: TurnChange, charge: Charge | None, spec: Spec) -> None:
    """Moves the turn to its next model for good. `charge` is for a reply of the last one that was of no use."""
    if charge:
        count(change, charge)
    change.turn.progress.route += 1
    if reason := _must_stop(change):
        lifecycle.finish(change, reason, spec)


def count(change: TurnChange, charge: Charge) -> None:
    turn, progress = change.turn, change.turn.progress
    spent = priced(charge.usage, change.prices)
    bucket = f"{change.now.astimezone(UTC).date()} {charge.served_model}"
    is_new_bucket = bucket != progress.usage_bucket or progress.route != progress.answered_by
    change.record_model_call(charge.served_model, spent, counts_turn=is_new_bucket)
    turn.usage = usage.total(turn.usage, spent)
    progress.served_model, progress.usage_bucket, progress.answered_by = charge.served_model, bucket, progress.route


def _must_stop(change: TurnChange) -> StopReason | None:
    if change.turn.progress.interrupted:
        return "interrupted"
    return budget.exhausted(change.turn, change.prices, change.now)


def _length_limit(change: TurnChange, reply: Reply) -> StopReason:
    """Which limit a reply that was cut short ran into: the turn's, or else the model's own."""
    left = budget.allowance(change.turn, change.prices)
    return left.limit if left and reply.max_tokens and left.tokens <= reply.max_tokens else "max_output_tokens"


def _record(change: TurnChange, reply: Reply) -> Message | None:
    progress = change.turn.progress
    count(change, reply.charge)
    progress.iteration, progress.stalls = progress.iteration + 1, 0
    progress.searches += reply.searches
    progress.has_passing_blocks |= any(block.for_this_turn_only for block in reply.content)
    message = change.append("assistant", reply.content) if reply.content else None
    change.session.accepted_sequence = change.session.sequence
    return message


def _ask_for_review(change: TurnChange, answer: Message, outcome: Outcome) -> None:
    text = REVIEW.format(description=outcome.description, rubric=outcome.rubric)
    answer.content.append(Reminder(text, for_this_turn_only=True))
    change.turn.progress.reviewed = change.turn.progress.has_passing_blocks = True
    nudges.drain(change)


def tool_choice(turn: Turn, spec: Spec) -> ToolChoice:
    """A forced choice holds for the first iteration only, and the last one has no tools unless one can end the turn."""
    asked = spec.tool_choice or ToolChoice("auto")
    is_last = turn.progress.iteration + 1 >= turn.limits.max_iterations
    if asked.mode == "none" or (is_last and not spec.ends_on_output):
        return ToolChoice("none")
    return ToolChoice("auto") if turn.progress.iteration else asked
