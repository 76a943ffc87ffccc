"""The agent loop: from a model's reply, the limits, the interrupt flag and the nudges to the next step."""

from datetime import UTC
from typing import Literal

from msgspec import Struct

from models import budget, catalog, deliveries, lifecycle, nudges, prices, tool_calls, usage
from models.change import Change
from models.codec import Json
from models.records import Failure, Message, StopReason, Turn
from models.tools import Toolbox

Stop = Literal["done", "length", "paused"]

REVIEW = """<system-reminder>
Before you finish, review your work against the outcome and rubric below. Correct whatever falls short, \
then give your final answer in full. Do not mention this review.

Outcome: {description}

Rubric: {rubric}
</system-reminder>"""
UNPRICED = Failure(
    "budget_exceeded",
    "The turn has a cost limit, but its model has no known price.",
    {"kind": "estimated_cost_unavailable"},
)


class Reply(Struct, frozen=True):
    """One model call's result, the same for every provider."""

    content: list[Json]
    stop: Stop
    usage: usage.Usage
    served_model: str
    searches: int = 0


def begin_segment(change: Change, spec: Json) -> None:
    if budget.cannot_be_priced(change.turn):
        lifecycle.fail(change, UNPRICED)
    else:
        advance(change, spec)


def advance(change: Change, spec: Json) -> None:
    """With work still owed: runs on, parks or stops."""
    turn = change.turn
    if tool_calls.for_worker(turn):
        return
    if reason := _must_stop(change):
        lifecycle.finish(change, reason, spec)
    elif turn.progress.calls:
        change.move_to("waiting")
        if tool_calls.for_host(turn):
            deliveries.notify(change, "invocation.waiting")
    else:
        nudges.drain(change)


def decide(change: Change, reply: Reply, spec: Json, tools: Toolbox) -> None:
    progress = change.turn.progress
    cut_off_by = _length_limit(change)
    message = _record(change, reply)
    asked = [block for block in reply.content if block["type"] == "tool_use"]
    tool_calls.open_calls(change, asked, spec, tools)
    must_stop = _must_stop(change)

    if progress.interrupted:
        lifecycle.finish(change, "interrupted", spec)
    elif reply.stop == "length":
        lifecycle.finish(change, cut_off_by, spec)
    elif asked or reply.stop == "paused" or ("outcome" in spec and not progress.reviewed):
        if must_stop:
            lifecycle.finish(change, must_stop, spec)
        elif asked:
            deliveries.call_back(change, tools)
            advance(change, spec)
        elif reply.stop == "done" and message:
            _ask_for_review(change, message, spec["outcome"])
    elif change.nudges and not must_stop:
        nudges.drain(change)
    else:
        lifecycle.finish(change, "end_turn", spec)


def _must_stop(change: Change) -> StopReason | None:
    return "interrupted" if change.turn.progress.interrupted else budget.exhausted(change.turn, change.now)


def _length_limit(change: Change) -> StopReason:
    """Which limit a reply that was cut short ran into."""
    turn = change.turn
    left, model_limit = budget.allowance(turn), catalog.find(turn.provider, turn.model).max_output_tokens
    return left.limit if left and left.tokens <= (model_limit or left.tokens) else "max_output_tokens"


def _record(change: Change, reply: Reply) -> Message | None:
    turn, progress = change.turn, change.turn.progress
    spent = prices.priced(reply.usage, catalog.find(turn.provider, turn.model).prices)
    bucket = f"{change.now.astimezone(UTC).date()} {reply.served_model}"
    change.record_model_call(reply.served_model, spent, counts_turn=bucket != progress.usage_bucket)
    turn.usage = usage.total(turn.usage, spent)
    progress.iteration, progress.stalls = progress.iteration + 1, 0
    progress.served_model, progress.usage_bucket = reply.served_model, bucket
    progress.searches += reply.searches
    progress.has_passing_blocks |= any("_passing" in block for block in reply.content)
    message = change.append("assistant", list(reply.content)) if reply.content else None
    change.session.accepted_sequence = change.session.sequence
    return message


def _ask_for_review(change: Change, answer: Message, outcome: Json) -> None:
    answer.content.append({"type": "_reminder", "text": REVIEW.format(**outcome), "_passing": True})
    change.turn.progress.reviewed = change.turn.progress.has_passing_blocks = True
    nudges.drain(change)


def tool_choice(turn: Turn, spec: Json) -> Json:
    """A forced choice holds for the first iteration only, and the last one has no tools."""
    asked: Json = spec.get("tool_choice", {"mode": "auto"})
    if asked["mode"] == "none" or turn.progress.iteration + 1 >= turn.limits.max_iterations:
        return {"mode": "none"}
    return {"mode": "auto"} if turn.progress.iteration else asked
