"""Results that come from outside the worker: from the host, or from a callback's reply."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, structs

from models.codec import canonical
from models.domain import deadlines
from models.domain.blocks import ToolResult
from models.domain.sessions import Message
from models.errors import Refusal, not_found
from models.rules import lifecycle, tool_calls
from models.rules.change import TurnChange


class Receipt(Struct):
    tool_call_id: str
    status: Literal["completed", "failed"]
    deduplicated: bool


def submit(change: TurnChange, results: list[ToolResult], transcript: Callable[[], list[Message]]) -> list[Receipt]:
    """Takes a batch whole or not at all. The first result for a call wins; an equal one is acknowledged."""
    pending = {call.id for call in change.turn.host_calls}
    fresh = [structs.replace(result, was_submitted=True) for result in results if result.tool_use_id in pending]
    if repeated := [result for result in results if result.tool_use_id not in pending]:
        stored = _host_results(transcript())
        for result in repeated:
            _check_repeat(change, result, stored.get(result.tool_use_id))
    if fresh and (change.turn.status != "waiting" or deadlines.overdue(change.turn, change.now)):
        raise _too_late(change)
    _resume_with(change, fresh)
    return [
        Receipt(result.tool_use_id, "failed" if result.is_error else "completed", result.tool_use_id not in pending)
        for result in results
    ]


def _check_repeat(change: TurnChange, result: ToolResult, stored: ToolResult | None) -> None:
    if stored is None:
        raise not_found("tool call")
    if not stored.was_submitted:
        raise _too_late(change)
    if (canonical(stored.content), stored.is_error) != (canonical(result.content), result.is_error):
        message = "This tool call already has a different result."
        raise Refusal("tool_result_conflict", message, tool_call_id=result.tool_use_id)


def called_back(change: TurnChange, result: ToolResult) -> None:
    turn = change.turn
    if not turn.open_call(result.tool_use_id):
        return
    if turn.status != "waiting" or not lifecycle.fail_if_overdue(change):
        _resume_with(change, [result])


def _resume_with(change: TurnChange, results: list[ToolResult]) -> None:
    tool_calls.answer(change, results)
    if change.turn.status == "waiting" and not change.turn.progress.calls:
        change.move_to("queued")


def _host_results(messages: list[Message]) -> dict[str, ToolResult]:
    blocks = (block for message in messages for block in message.content)
    return {block.tool_use_id: block for block in blocks if isinstance(block, ToolResult) and block.mode == "host"}


def _too_late(change: TurnChange) -> Refusal:
    turn = change.turn
    if turn.status == "waiting" or (turn.error and turn.error.details.get("scope") == "waiting"):
        return Refusal("tool_result_expired", "The time allowed for this tool result has passed.")
    status = turn.shown_status
    return Refusal("invocation_not_waiting", f"The Invocation is {status}, not waiting.", status=status)
