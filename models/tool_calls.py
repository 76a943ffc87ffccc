"""Tool calls. An open call lives in its turn's progress; an answered one, only in the transcript."""

from typing import Any

from models import structured_output
from models.change import Change
from models.codec import Json
from models.records import Call, Turn
from models.tools import Toolbox

MAX_RESULT_BYTES, MAX_RESULT_DEPTH = 256 * 1024, 32


def for_host(turn: Turn) -> list[Call]:
    return [call for call in turn.progress.calls if call.mode == "host"]


def for_worker(turn: Turn) -> list[Call]:
    return [call for call in turn.progress.calls if call.mode in ("builtin", "mcp")]


def result(call_id: str, content: Any, *, is_error: bool = False) -> Json:
    return {"type": "tool_result", "tool_use_id": call_id, "content": content} | (
        {"is_error": True} if is_error else {}
    )


def open_calls(change: Change, asked: list[Json], spec: Json, tools: Toolbox) -> None:
    """Opens the calls in a reply, and answers at once those that need nobody else."""
    calls, immediate = [], []
    offered = {} if spec.get("tool_choice", {}).get("mode") == "none" else tools
    for block in asked:
        tool = offered.get(block["name"])
        if tool is None:
            unknown = {"code": "unknown_tool", "message": f"There is no tool named {block['name']!r}."}
            immediate.append(result(block["id"], unknown, is_error=True))
        elif tool.mode == "submit":
            verdict, accepted = structured_output.submit(change.turn.progress, block, tool.input_schema)
            immediate.append(result(block["id"], verdict, is_error=not accepted))
        else:
            calls.append(Call(block["id"], tool.name, block["input"], tool.mode, tool.repeatable))
    change.turn.progress.calls = tuple(calls)
    answer(change, immediate)


def answer(change: Change, results: list[Json]) -> None:
    """Appends results as one tool message, each noting who was to answer it."""
    if not results:
        return
    answered, progress = {block["tool_use_id"] for block in results}, change.turn.progress
    modes = {call.id: call.mode for call in progress.calls}
    change.append("tool", [{"_mode": modes.get(block["tool_use_id"])} | block for block in results])
    progress.calls = tuple(call for call in progress.calls if call.id not in answered)


def find_open(turn: Turn, call_id: str) -> Call | None:
    return next((call for call in turn.progress.calls if call.id == call_id), None)
