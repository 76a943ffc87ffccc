"""The results that the host submits."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, structs

from models.codec import canonical
from models.domain import deadlines
from models.domain.blocks import ToolResult
from models.domain.sessions import Message
from models.errors import Refusal, not_found
from models.rules import waiting
from models.rules.change import TurnChange


class Receipt(Struct):
    tool_call_id: str
    status: Literal["completed", "failed"]
    deduplicated: bool


def submit(change: TurnChange, results: list[ToolResult], transcript: Callable[[], list[Message]]) -> list[Receipt]:
    """Takes a batch whole or not at all. The first result for a call wins; an equal one is acknowledged."""
    turn, named = change.turn, {result.tool_use_id for result in results}
    for call in (call for call in turn.undecided_calls if call.id in named):
        message = "This tool call has not been approved, so nothing may run it yet."
        raise Refusal("invocation_not_waiting", message, reason="approval_pending", tool_call_id=call.id)
    pending = {call.id: call for call in turn.host_calls}
    fresh = [structs.replace(result, was_submitted=True) for result in results if result.tool_use_id in pending]
    if repeated := [result for result in results if result.tool_use_id not in pending]:
        stored = _host_results(transcript())
        for result in repeated:
            _check_repeat(change, result, stored.get(result.tool_use_id))
    # A call that was offered stays so while a worker runs another that has since been approved.
    is_early = turn.status != "waiting" and not all(pending[result.tool_use_id].is_offered for result in fresh)
    if fresh and (is_early or deadlines.overdue(turn, change.now)):
        raise too_late(change)
    waiting.resume_with(change, fresh)
    return [
        Receipt(result.tool_use_id, "failed" if result.is_error else "completed", result.tool_use_id not in pending)
        for result in results
    ]


def _check_repeat(change: TurnChange, result: ToolResult, stored: ToolResult | None) -> None:
    if stored is None:
        raise not_found("tool call")
    if not stored.was_submitted:
        raise too_late(change)
    if (canonical(stored.content), stored.is_error) != (canonical(result.content), result.is_error):
        message = "This tool call already has a different result."
        raise Refusal("tool_result_conflict", message, tool_call_id=result.tool_use_id)


def _host_results(messages: list[Message]) -> dict[str, ToolResult]:
    blocks = (block for message in messages for block in message.content)
    return {block.tool_use_id: block for block in blocks if isinstance(block, ToolResult) and block.mode == "host"}


def too_late(change: TurnChange) -> Refusal:
    turn = change.turn
    if turn.status == "waiting" or (turn.error and turn.error.details.get("scope") == "waiting"):
        return Refusal("tool_result_expired", "The time allowed for this tool result has passed.")
    status = turn.shown_status
    return Refusal("invocation_not_waiting", f"The Invocation is {status}, not waiting.", status=status)
