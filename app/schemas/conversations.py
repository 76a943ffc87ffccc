"""Requests that import messages into a Session, or fork one."""

from datetime import UTC, datetime
from typing import Any

from marshmallow import fields, post_load, validate
from msgspec import convert

from app.schemas.fields import Flag, Items, Strict, Tagged, Whole, between, key, one_of, text
from app.schemas.invocations import INPUT_BLOCKS, TextBlock, content
from app.schemas.tool_calls import bounded_result
from models.admission.inputs import separate
from models.admission.request import ForkRequest, ImportRequest
from models.codec import Json
from models.domain.blocks import Block, Text
from models.domain.media_headers import MIB
from models.domain.pacing import breathe
from models.rules.importing import Given

MAX_MESSAGES, MAX_BLOCKS, MAX_TEXT_BYTES = 1000, 256, 8 * MIB
TIMES = validate.Range(
    datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC), error="must be from 1970 to 2199"
)
NOT_A_TIME = "must be a time with its zone, as 2026-07-20T14:01:02Z"


class CitingTextBlock(TextBlock):
    citations = Items(fields.Dict(), 0, MAX_BLOCKS)


class ToolUseBlock(Strict):
    type = one_of("tool_use", "server_tool_use", required=True)
    id = text(255, required=True)
    name = key(required=True)
    input = fields.Dict(required=True)


class ToolResultBlock(Strict):
    type = one_of("tool_result", required=True)
    tool_use_id = text(255, required=True)
    content = fields.Raw(required=True, allow_none=True, validate=bounded_result)
    is_error = Flag()


class UserMessage(Strict):
    role = one_of("user", required=True)
    content: fields.Field[Any] = content(INPUT_BLOCKS, required=True)
    created_at = fields.AwareDateTime(
        validate=TIMES, error_messages=dict.fromkeys(("invalid", "invalid_awareness"), NOT_A_TIME)
    )

    @post_load
    def _breathe(self, message: Json, **_: Any) -> Json:
        breathe()
        return message


class AssistantMessage(UserMessage):
    role = one_of("assistant", required=True)
    content = content(
        {"text": CitingTextBlock, "tool_use": ToolUseBlock, "server_tool_use": ToolUseBlock}, MAX_BLOCKS, required=True
    )


class ToolMessage(UserMessage):
    role = one_of("tool", required=True)
    content = Items(ToolResultBlock, 1, MAX_BLOCKS, required=True)


class ImportMessages(Strict):
    max_bytes = 24 * MIB  # with media

    idempotency_key = key(required=True)
    messages = Items(
        Tagged("role", {"user": UserMessage, "assistant": AssistantMessage, "tool": ToolMessage}),
        1,
        MAX_MESSAGES,
        required=True,
    )

    @post_load
    def _as_record(self, body: Json, **_: Any) -> ImportRequest:
        request = ImportRequest(body["idempotency_key"], messages=[], media={})
        for index, message in enumerate(body["messages"]):
            breathe()
            blocks: list[Block]
            if message["role"] == "user":
                spoken, media = separate(message["content"], f"/messages/{index}/content")
                blocks, request.media = [*spoken], request.media | media
            elif isinstance(message["content"], str):
                blocks = [Text(message["content"])]
            else:
                blocks = convert(message["content"], list[Block])
            time = message.get("created_at")
            request.messages.append(Given(message["role"], blocks, time and time.astimezone(UTC)))
        return request


class ForkSession(Strict):
    idempotency_key = key(required=True)
    through_sequence = Whole(validate=between(0))
    session_key = key()

    @post_load
    def _as_record(self, body: Json, **_: Any) -> ForkRequest:
        return ForkRequest(**body)
