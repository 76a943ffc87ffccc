"""Results that come from outside the worker: from the host, or from a callback's reply."""

from collections.abc import Callable

from models import clocks, lifecycle, tool_calls
from models.change import Change
from models.codec import Json, canonical
from models.errors import Refusal, not_found
from models.records import Message


def submit(change: Change, submitted: list[Json], transcript: Callable[[], list[Message]]) -> list[Json]:
    """Takes a batch whole or not at all. The first result for a call wins; an equal one is acknowledged."""
    pending = {call.id for call in tool_calls.for_host(change.turn)}
    closed = {} if pending >= {item["tool_call_id"] for item in submitted} else _host_results(transcript())
    fresh, receipts = [], []
    for item in submitted:
        call_id, is_error = item["tool_call_id"], item.get("is_error", False)
        block = tool_calls.result(call_id, item["content"], is_error=is_error) | {"_submitted": True}
        if call_id in pending:
            fresh.append(block)
        elif call_id not in closed:
            raise not_found("tool call")
        elif "_submitted" not in closed[call_id]:
            raise _too_late(change)
        elif canonical(closed[call_id]) != canonical({"_mode": "host"} | block):
            message = "This tool call already has a different result."
            raise Refusal("tool_result_conflict", message, tool_call_id=call_id)
        status = "failed" if is_error else "completed"
        receipts.append({"tool_call_id": call_id, "status": status, "deduplicated": call_id not in pending})
    if fresh and (change.turn.status != "waiting" or clocks.overdue(change.turn, change.now)):
        raise _too_late(change)
    _resume_with(change, fresh)
    return receipts


def called_back(change: Change, block: Json) -> None:
    turn = change.turn
    if not tool_calls.find_open(turn, block["tool_use_id"]):
        return
    if turn.status != "waiting" or not lifecycle.fail_if_overdue(change):
        _resume_with(change, [block])


def _resume_with(change: Change, results: list[Json]) -> None:
    tool_calls.answer(change, results)
    if change.turn.status == "waiting" and not change.turn.progress.calls:
        change.move_to("queued")


def _host_results(messages: list[Message]) -> dict[str, Json]:
    blocks = (block for message in messages if message.role == "tool" for block in message.content)
    return {block["tool_use_id"]: block for block in blocks if block["_mode"] == "host"}


def _too_late(change: Change) -> Refusal:
    turn = change.turn
    if turn.status == "waiting" or (turn.error and turn.error.details.get("scope") == "waiting"):
        return Refusal("tool_result_expired", "The time allowed for this tool result has passed.")
    return Refusal("invocation_not_waiting", f"The Invocation is {turn.status}, not waiting.", status=turn.status)
