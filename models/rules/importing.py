"""Messages that no model wrote here: an old conversation, or a person's reply."""

from collections.abc import Sequence
from datetime import datetime
from itertools import zip_longest

from msgspec import Struct, structs, to_builtins

from models.domain.blocks import Block, ToolResult, ToolUse
from models.domain.sessions import Phase, Role
from models.errors import invalid
from models.ids import new_id
from models.rules import lifecycle
from models.rules.change import TurnChange


class Given(Struct, frozen=True):
    role: Role
    content: list[Block]
    created_at: datetime | None = None
    phase: Phase | None = None
    omitted: bool = False


def showing(images: Sequence[Block], block: Block) -> Block:
    """An MCP server's result is marked as one, so that the model sees the images that it names."""
    match block:
        case ToolResult(content={"content": list(parts)}) if images:
            known = to_builtins(images)
            if all(part in known or _is_text(part) for part in parts):
                return structs.replace(block, mode="mcp")
    return block


def _is_text(part: object) -> bool:
    return isinstance(part, dict) and part == {"type": "text", "text": str(part.get("text"))}


def with_our_call_ids(messages: list[Given]) -> list[Given]:
    """Refuses a history that a provider would: each call's result must follow it before anyone speaks again."""
    unanswered: dict[str, tuple[str, str]] = {}  # by the caller's ID: ours, and the call's path
    renamed = []
    for index, message in enumerate(messages):
        if message.role != "tool":
            _require_none(unanswered)
        content = [
            _renamed(block, f"/messages/{index}/content/{position}", unanswered)
            for position, block in enumerate(message.content)
        ]
        renamed.append(structs.replace(message, content=content))
    _require_none(unanswered)
    return renamed


def _renamed(block: Block, path: str, unanswered: dict[str, tuple[str, str]]) -> Block:
    if isinstance(block, ToolUse):
        if block.id in unanswered:
            raise invalid(f"{path}/id", "is the ID of another call in this message")
        unanswered[block.id] = (ours := new_id("tcal")), path
        return structs.replace(block, id=ours)
    if isinstance(block, ToolResult):
        if block.tool_use_id not in unanswered:
            raise invalid(f"{path}/tool_use_id", "must name an unanswered call of the assistant's message before it")
        return structs.replace(block, tool_use_id=unanswered.pop(block.tool_use_id)[0], mode=block.mode or "host")
    return block


def _require_none(unanswered: dict[str, tuple[str, str]]) -> None:
    for _, path in unanswered.values():
        raise invalid(path, "is a tool call that no `tool` message directly after it answers")


def add(change: TurnChange, messages: list[Given]) -> None:
    """As one turn, which has already ended."""
    session, turn = change.session, change.turn
    turn.first_sequence, are_calls_omitted = session.sequence + 1, False
    for given, following in zip_longest(messages, messages[1:]):
        message = change.append(given.role, given.content)
        message.created_at = given.created_at or change.now
        is_last_word = given.role == "assistant" and (not following or following.role == "user")
        message.is_answer = given.phase == "final_answer" if given.phase else is_last_word
        are_calls_omitted = given.omitted if given.role == "assistant" else are_calls_omitted
        message.omitted = given.omitted or (given.role == "tool" and are_calls_omitted)
    session.accepted_sequence = session.sequence  # or one refused input would take the whole history with it
    turn.stop_reason = "end_turn"
    lifecycle.settle(change, "completed")
