"""Requests that import messages into a Session, or fork one."""

from typing import Any, get_args

from marshmallow import fields, post_load
from msgspec import convert

from app.schemas.fields import Flag, Items, Moment, Strict, Tagged, Whole, between, identifier, key, one_of, text
from app.schemas.invocations import INPUT_BLOCKS, ImageBlock, TextBlock, content
from app.schemas.tool_calls import bounded_result
from models.admission.inputs import separate
from models.admission.request import ForkRequest, ImportRequest
from models.codec import Json
from models.domain.blocks import Block, InputBlock, Medium, Text
from models.domain.media_headers import MIB
from models.domain.pacing import breathe
from models.domain.sessions import Phase
from models.rules.importing import Given, showing

MAX_MESSAGES, MAX_BLOCKS, MAX_TEXT_BYTES = 1000, 4096, 8 * MIB


class CitingTextBlock(TextBlock):
    citations = Items(fields.Dict(), 0, MAX_BLOCKS)


class ToolUseBlock(Strict):
    type = one_of("tool_use", "server_tool_use", required=True)
    id = text(255, required=True)
    name = text(4096, least=0, required=True)
    input = fields.Dict(required=True)


class RedactedBlock(Strict):
    type = one_of("redacted", required=True)

    @post_load
    def _as_stored(self, *_: Any, **__: Any) -> Json:
        return {"type": "_native"}


class ToolResultBlock(Strict):
    type = one_of("tool_result", required=True)
    tool_use_id = text(255, required=True)
    content = fields.Raw(required=True, allow_none=True, validate=bounded_result)
    is_error = Flag()


class UserMessage(Strict):
    role = one_of("user", required=True)
    content: fields.Field[Any] = content(INPUT_BLOCKS, required=True)
    created_at = Moment()
    omitted = Flag(load_default=False, metadata={"description": "Keeps it from the model."})


class AssistantMessage(UserMessage):
    role = one_of("assistant", required=True)
    content = content(
        {"text": CitingTextBlock, "tool_use": ToolUseBlock, "server_tool_use": ToolUseBlock, "redacted": RedactedBlock},
        MAX_BLOCKS,
        required=True,
    )
    phase = one_of(*get_args(Phase))


class ToolMessage(UserMessage):
    role = one_of("tool", required=True)
    content = Items(Tagged("type", {"tool_result": ToolResultBlock}), 1, MAX_BLOCKS, required=True)
    media = Items(ImageBlock, 1, 8, metadata={"description": "The images that its results name by digest."})


class ImportMessages(Strict):
    max_bytes = 24 * MIB  # with media

    idempotency_key = key(required=True)
    replaces = identifier("invk")
    messages = Items(
        Tagged("role", {"user": UserMessage, "assistant": AssistantMessage, "tool": ToolMessage}),
        1,
        MAX_MESSAGES,
        required=True,
    )

    @post_load
    def _as_record(self, body: Json, **_: Any) -> ImportRequest:
        request = ImportRequest(body["idempotency_key"], messages=[], media={}, replaces=body.get("replaces"))
        for index, message in enumerate(body["messages"]):
            breathe()
            blocks: list[Block]
            if message["role"] == "user":
                blocks = [*_take_media(request, message["content"], f"/messages/{index}/content")]
            elif isinstance(message["content"], str):
                blocks = [Text(message["content"])]
            else:
                blocks = convert(message["content"], list[Block])
            images = _take_media(request, message.get("media", []), f"/messages/{index}/media")
            blocks = [showing(images, block) for block in blocks]
            marks = message.get("created_at"), message.get("phase"), message["omitted"]
            request.messages.append(Given(message["role"], blocks, *marks))
        return request


def _take_media(request: ImportRequest, content: str | list[Json], path: str) -> list[InputBlock]:
    blocks, media = separate(content, path)
    request.media |= media
    request.media_characters += sum(len(media[block.digest]) for block in blocks if isinstance(block, Medium))
    return blocks


class ForkSession(Strict):
    idempotency_key = key(required=True)
    through_sequence = Whole(validate=between(0))
    session_key = key()

    @post_load
    def _as_record(self, body: Json, **_: Any) -> ForkRequest:
        return ForkRequest(**body)
