"""What an `HttpAgent` sends."""

from typing import Any

from app.ui.asks import RECENT_MESSAGES, Ask, Attachment, NewMessage, listed, text_or_none
from models.codec import Json
from models.domain.blocks import ToolResult
from models.domain.turns import Decision
from models.errors import invalid


def ask_of(body: Json) -> Ask:
    ask = Ask(body["threadId"])
    messages = [one for one in body["messages"][-RECENT_MESSAGES:] if one.get("role") in ("user", "assistant", "tool")]
    for message in messages:
        if message["role"] == "tool" and (id := text_or_none(message.get("toolCallId"))):
            error = text_or_none(message.get("error"))
            ask.results[id] = ToolResult(id, error or message.get("content"), is_error=bool(error))
    for index, entry in enumerate(body["resume"]):
        decision = _decision(entry, f"/resume/{index}")
        ask.decisions[decision.tool_call_id] = decision
    if messages and (last := messages[-1])["role"] == "user":
        content = last.get("content")
        ask.message = NewMessage(
            last.get("id", ""), [content] if isinstance(content, str) else list(map(_part, listed(content)))
        )
        match body.get("forwardedProps"):
            case {"regenerate": True}:
                ask.message.intent = "regenerate"
    return ask


def reasoning_ids(body: Json) -> list[str]:
    """Since the user's last message."""
    ids: list[str] = []
    for message in body["messages"][-RECENT_MESSAGES:]:
        if message.get("role") == "user":
            ids.clear()
        elif message.get("role") == "reasoning" and (id := text_or_none(message.get("id"))):
            ids.append(id)
    return ids


def _decision(entry: Json, path: str) -> Decision:
    match entry:
        case {"interruptId": str(id), "status": "cancelled"}:
            return Decision(id, approved=False)
        case {"interruptId": str(id), "status": "resolved", "payload": bool(approved)}:
            return Decision(id, approved)
        case {"interruptId": str(id), "status": "resolved", "payload": {"approved": bool(approved), **payload}}:
            return Decision(id, approved, text_or_none(payload.get("reason")))
    raise invalid(path, 'must be `cancelled`, or `resolved` with the payload `{"approved": true}` or false')


def _part(part: Any) -> str | Attachment:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"source": {"type": "data", "value": str(data), "mimeType": str(media_type)}}:
            return Attachment(f"data:{media_type};base64,{data}", _title(part))
        case {"source": {"type": "url", "value": str(url)}}:
            return Attachment(url, _title(part))
    raise invalid("/messages", "ends with a message that has a part other than text, an image or a document")


def _title(part: Json) -> str | None:
    return text_or_none(metadata.get("filename")) if isinstance(metadata := part.get("metadata"), dict) else None
