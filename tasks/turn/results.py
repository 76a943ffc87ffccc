"""What a model reads of a tool's result."""

from typing import Any

from models.codec import dumps
from models.domain.blocks import Text, ToolResult
from tasks.providers.conversation import Attachment
from tasks.tools.mcp.results import is_mirrored


def for_model(result: ToolResult) -> str | list[Text | Attachment]:
    """A string or an array of content blocks as it is; any other value as compact JSON."""
    match result.content:
        case str(text):
            return text
        case {"content": list(parts), **others} if result.mode == "mcp":
            return _of_mcp(parts, others.get("structured_content"))
        case [_, *_] if all(blocks := [_content_block(part) for part in result.content]):
            return [block for block in blocks if block]
    return dumps(result.content)


def _content_block(part: Any) -> Text | Attachment | None:
    match part:
        case {"type": "text", "text": str(text), **others} if text.strip() and not others:
            return Text(text)
        case {"type": "image" | "document", "source": {"media_type": str(media_type), "data": str(data)}}:
            title = part["title"] if isinstance(part.get("title"), str) else None
            return Attachment(media_type, len(data) * 3 // 4, title, data=data)
    return None


def _of_mcp(parts: list[Any], structured: Any) -> str | list[Text | Attachment]:
    texts = [part["text"] for part in parts if part["type"] == "text"]
    shown: list[Text | Attachment] = [
        Attachment(part["media_type"], part["bytes"], digest=part["digest"]) if "digest" in part else Text(part["text"])
        for part in parts
        if "digest" in part or part["text"].strip()
    ]
    if structured is not None and not is_mirrored(structured, texts):
        shown.append(Text(dumps(structured)))
    return shown or "(The tool returned nothing.)"
