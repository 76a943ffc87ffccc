"""The blocks of a message as a read shows them."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from models.codec import Json
from models.domain import blocks
from models.domain.reasoning import thoughts


class Shown(Struct, tag_field="type", omit_defaults=True):
    pass


class TextContent(Shown, tag="text"):
    text: str
    citations: list[Json] = []


class MediumContent(Shown):
    media_type: str
    bytes: int
    digest: str
    title: str | None = None


class ImageContent(MediumContent, tag="image"):
    pass


class DocumentContent(MediumContent, tag="document"):
    pass


class ToolUseContent(Shown, tag="tool_use"):
    id: str
    name: str
    input: Json


class ServerToolUseContent(ToolUseContent, tag="server_tool_use"):
    """A search that the provider ran."""


class ToolResultContent(Shown, tag="tool_result"):
    tool_use_id: str
    content: Any
    is_error: bool = False


class ThinkingContent(Shown, tag="thinking"):
    """Only in a read that asks for reasoning."""

    thinking: str


class RedactedContent(Shown, tag="redacted"):
    """Stands for a message that holds only reasoning."""


Content = (
    TextContent
    | ImageContent
    | DocumentContent
    | ToolUseContent
    | ServerToolUseContent
    | ToolResultContent
    | ThinkingContent
    | RedactedContent
)


def shown(content: Sequence[blocks.Block], *, with_reasoning: bool = False) -> list[Content]:
    words = thoughts(content) if with_reasoning else {}
    each = (ThinkingContent(words[index]) if index in words else _shown(block) for index, block in enumerate(content))
    return [public for public in each if public] or [RedactedContent()]


def _shown(block: blocks.Block) -> Content | None:
    match block:
        case blocks.Text():
            return TextContent(block.text, block.citations)
        case blocks.Image():
            return ImageContent(block.media_type, block.bytes, block.digest, block.title)
        case blocks.Document():
            return DocumentContent(block.media_type, block.bytes, block.digest, block.title)
        case blocks.ToolUse():
            return ToolUseContent(block.id, block.name, block.input)
        case blocks.ServerToolUse():
            return ServerToolUseContent(block.id, block.name, block.input)
        case blocks.ToolResult():
            return ToolResultContent(block.tool_use_id, block.content, block.is_error)
    return None
