"""What `useChat` sends."""

from collections.abc import Iterator
from typing import Any

from app.ui.asks import RECENT_MESSAGES, Ask, Attachment, NewMessage, listed, text_or_none
from app.ui.narrator import Known
from models.codec import Json
from models.domain.blocks import ToolResult, ToolUse
from models.domain.turns import Decision
from models.errors import invalid
from models.reads import history
from models.reads.feed import TurnWithMessages
from models.storage.database import Database


def _recent(body: Json) -> list[Json]:
    return [message for message in body["messages"][-RECENT_MESSAGES:] if message.get("role") in ("user", "assistant")]


def continued(body: Json) -> Json | None:
    """The assistant's message to which the SDK will add whatever it is sent."""
    if body.get("trigger") == "regenerate-message" or not (messages := _recent(body)):
        return None
    target = next((message for message in messages if message.get("id") == body.get("messageId", "")), messages[-1])
    return target if target["role"] == "assistant" else None


def _tool_parts(message: Json) -> Iterator[Json]:
    return (
        part for part in listed(message.get("parts")) if isinstance(part, dict) and text_or_none(part.get("toolCallId"))
    )


def ask_of(body: Json) -> Ask:
    ask, messages = Ask(body["id"]), _recent(body)
    if not messages:
        raise invalid("/messages", "must hold a message of the user or the assistant")
    for part in (part for message in messages if message["role"] == "assistant" for part in _tool_parts(message)):
        _take_answer(ask, part)
    if not continued(body):
        ask.message = _new_message(body, next((one for one in reversed(messages) if one["role"] == "user"), {}))
    return ask


def _take_answer(ask: Ask, part: Json) -> None:
    id = part["toolCallId"]
    match part:
        case {"state": "output-available"} if not part.get("preliminary"):
            ask.results[id] = ToolResult(id, part.get("output"))
        case {"state": "output-error"}:
            ask.results[id] = ToolResult(id, part.get("errorText"), is_error=True)
        case {"state": "approval-responded", "approval": {"approved": bool(approved), **approval}}:
            ask.decisions[id] = Decision(id, approved, text_or_none(approval.get("reason")))


def _new_message(body: Json, sent: Json) -> NewMessage:
    message = NewMessage(sent.get("id", ""), [_part(part) for part in listed(sent.get("parts"))])
    if body.get("trigger") == "regenerate-message":
        message.intent = "regenerate"
    elif body.get("messageId") == message.id:
        message.intent = "edit"
    return message


def _part(part: Any) -> str | Attachment:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "file"}:
            return Attachment(text_or_none(part.get("url")) or "", text_or_none(part.get("filename")))
    return ""


def known_of(db: Database, found: TurnWithMessages, message: Json | None) -> Known | None:
    """The page holds the turn up to the last reply whose calls it names."""
    if not message or message.get("id") != found.turn.id:
        return None
    parts = {part["toolCallId"]: part for part in _tool_parts(message)}
    offered = {id for id, part in parts.items() if part.get("providerExecuted") is False}
    known = Known(0, offered, asked={id for id, part in parts.items() if "approval" in part})
    for reply in history.walk(db, found.session, found.turn.last_sequence + 1, found.turn.first_sequence, "assistant"):
        if any(isinstance(block, ToolUse) and block.id in parts for block in reply.content):
            known.through_sequence = reply.sequence
            break
    return known
