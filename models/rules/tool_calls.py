"""Tool calls. An open call lives in its turn's progress; an answered one, only in the transcript."""

from collections.abc import Collection
from typing import Any

from msgspec import structs

from models.domain.blocks import ToolResult, ToolUse
from models.domain.spec import Spec
from models.domain.tools import Toolbox
from models.domain.turns import Call
from models.rules import delegation, structured_output
from models.rules.change import TurnChange
from models.rules.structured_output import Faults

MAX_RESULT_BYTES, MAX_RESULT_DEPTH = 256 * 1024, 32
UNREADABLE = "The call did not run: its arguments are not a valid JSON object. Correct them and call again. They were: "
MISMATCH = "The call did not run: its arguments do not match the tool's schema. Correct them and call again.\n"
UNFINISHED = "The turn ended before this call had a result. It may have run."
TOO_MANY_CHILDREN = "The call did not run: this turn may start no more agents. Go on with what you have."
NEVER_BEGUN = "The turn ended before this call ran."


def open_calls(change: TurnChange, asked: list[ToolUse], spec: Spec, tools: Toolbox, faults: Faults) -> None:
    """Opens the calls in a reply, and answers at once those that need nobody else."""
    progress, calls, immediate = change.turn.progress, [], []
    offered = {} if spec.tool_choice and spec.tool_choice.mode == "none" else tools
    for block in asked:
        tool = offered.get(block.name)
        if tool is None:
            immediate.append(error(block.id, "unknown_tool", f"There is no tool named {block.name!r}."))
        elif block.unreadable_input is not None:
            if tool.mode == "submit":
                progress.output_fault = "invalid"
            immediate.append(error(block.id, "invalid_arguments", UNREADABLE + block.unreadable_input))
        elif tool.mode == "submit":
            verdict, accepted = structured_output.submit(progress, block, spec, faults[block.id])
            immediate.append(ToolResult(block.id, verdict, is_error=not accepted))
        elif faults.get(block.id):
            immediate.append(error(block.id, "invalid_arguments", MISMATCH + "\n".join(faults[block.id])))
        else:
            call = Call(block.id, tool.name, block.input, tool.mode, tool.repeatable, max_attempts=tool.max_attempts)
            calls.append(structs.replace(call, stage="undecided") if tool.needs_approval else call)
    if spec.ends_on_output and progress.output is not None:
        immediate, calls = immediate + [error(call.id, "tool_call_abandoned", NEVER_BEGUN) for call in calls], []
    if refused := delegation.beyond_the_limit(change.turn, calls):
        immediate += [error(call.id, "too_many_children", TOO_MANY_CHILDREN) for call in refused]
        refused_ids = {call.id for call in refused}
        calls = [call for call in calls if call.id not in refused_ids]
    progress.calls = tuple(delegation.allot(change.turn, calls, tools))
    answer(change, immediate)


def error(call_id: str, code: str, message: str) -> ToolResult:
    return ToolResult(call_id, {"code": code, "message": message}, is_error=True)


def update(change: TurnChange, calls: Collection[Call], **members: Any) -> list[Call]:
    updated, progress = {call.id: structs.replace(call, **members) for call in calls}, change.turn.progress
    progress.calls = tuple(updated.get(call.id, call) for call in progress.calls)
    return list(updated.values())


def answer(change: TurnChange, results: list[ToolResult]) -> None:
    """Appends results as one tool message, each noting who was to answer it, if anybody was asked to."""
    if not results:
        return
    progress = change.turn.progress
    modes = {call.id: call.mode for call in progress.calls if call.stage == "open"}
    change.append("tool", [structs.replace(result, mode=modes.get(result.tool_use_id)) for result in results])
    answered = {result.tool_use_id for result in results}
    change.whole.closed_host_calls += [call.id for call in change.turn.host_calls if call.id in answered]
    progress.calls = tuple(call for call in progress.calls if call.id not in answered)


def abandon(change: TurnChange) -> None:
    for call in change.turn.agent_calls:
        delegation.call_off(change, call)
    words = {call.id: UNFINISHED if call.stage == "open" else NEVER_BEGUN for call in change.turn.progress.calls}
    answer(change, [error(call_id, "tool_call_abandoned", message) for call_id, message in words.items()])
