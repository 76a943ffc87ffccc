"""Tool calls. An open call lives in its turn's progress; an answered one, only in the transcript."""

from msgspec import structs

from models.domain.blocks import ToolResult, ToolUse
from models.domain.spec import Spec
from models.domain.tools import Toolbox
from models.domain.turns import Call
from models.rules import structured_output
from models.rules.change import TurnChange
from models.rules.structured_output import Faults

MAX_RESULT_BYTES, MAX_RESULT_DEPTH = 256 * 1024, 32
UNREADABLE = "The call did not run: its arguments are not a valid JSON object. Correct them and call again. They were: "


def open_calls(change: TurnChange, asked: list[ToolUse], spec: Spec, tools: Toolbox, faults: Faults) -> None:
    """Opens the calls in a reply, and answers at once those that need nobody else."""
    calls, immediate = [], []
    offered = {} if spec.tool_choice and spec.tool_choice.mode == "none" else tools
    for block in asked:
        tool = offered.get(block.name)
        if tool is None:
            immediate.append(_slip(block, "unknown_tool", f"There is no tool named {block.name!r}."))
        elif block.unreadable_input is not None:
            if tool.mode == "submit":
                change.turn.progress.output_fault = "invalid"
            immediate.append(_slip(block, "invalid_arguments", UNREADABLE + block.unreadable_input))
        elif tool.mode == "submit":
            verdict, accepted = structured_output.submit(
                change.turn.progress, block, tool.input_schema, faults[block.id]
            )
            immediate.append(ToolResult(block.id, verdict, is_error=not accepted))
        else:
            calls.append(Call(block.id, tool.name, block.input, tool.mode, tool.repeatable))
    change.turn.progress.calls = tuple(calls)
    answer(change, immediate)


def _slip(call: ToolUse, code: str, message: str) -> ToolResult:
    return ToolResult(call.id, {"code": code, "message": message}, is_error=True)


def answer(change: TurnChange, results: list[ToolResult]) -> None:
    """Appends results as one tool message, each noting who was to answer it."""
    if not results:
        return
    progress = change.turn.progress
    modes = {call.id: call.mode for call in progress.calls}
    change.append("tool", [structs.replace(result, mode=modes.get(result.tool_use_id)) for result in results])
    answered = {result.tool_use_id for result in results}
    progress.calls = tuple(call for call in progress.calls if call.id not in answered)
