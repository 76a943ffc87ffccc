"""Requests about Invocations."""

from typing import Any

from marshmallow import ValidationError, fields, validates_schema

from app.schemas.fields import Flag, Items, Matches, Strict, Tagged, TextOr, identifier, key, one_of, text
from app.schemas.outbound import NotificationTarget
from app.schemas.sessions import SessionNaming, metadata
from app.schemas.spec import ExecutionSpec, provider
from models.codec import Json, deeper_than, encode
from models.media_headers import IMAGE_TYPES
from models.tool_calls import MAX_RESULT_BYTES, MAX_RESULT_DEPTH

API_KEY = text(65536, Matches(r"^\s*[!-~]+\s*$", error="must be printable ASCII with no spaces"), required=True)


class TextBlock(Strict):
    type = one_of("text", required=True)
    text = text(required=True)


class ImageSource(Strict):
    media_type = one_of(*IMAGE_TYPES, required=True)
    data = text(required=True)


class ImageBlock(Strict):
    type = one_of("image", required=True)
    source = fields.Nested(ImageSource, required=True)


class DocumentSource(ImageSource):
    media_type = one_of("application/pdf", required=True)


class DocumentBlock(Strict):
    type = one_of("document", required=True)
    source = fields.Nested(DocumentSource, required=True)
    title = text(255)


def content(**blocks: type[Strict]) -> TextOr:
    return TextOr(text(), Items(Tagged("type", blocks), 1, 64), required=True)


class SuppliedKey(Strict):
    api_key = API_KEY


class StoredCredential(Strict):
    provider = provider(required=True)
    source = one_of("app_byok", "tenant_byok", "platform", required=True)


class SuppliedCredential(StoredCredential):
    source = one_of("caller_ephemeral", required=True)
    credential = fields.Nested(SuppliedKey, required=True)


CREDENTIALS: dict[str, type[Strict]] = {
    "caller_ephemeral": SuppliedCredential,
    **dict.fromkeys(("app_byok", "tenant_byok", "platform"), StoredCredential),
}


class CreateInvocation(SessionNaming):
    agent_key = key(required=True)
    session_id = identifier("sesn")
    idempotency_key = key(required=True)
    if_active = one_of("reject", "supersede", "interrupt")
    metadata = metadata()
    input = content(text=TextBlock, image=ImageBlock, document=DocumentBlock)
    notify = fields.Nested(NotificationTarget)
    spec = fields.Nested(ExecutionSpec, required=True)
    provider_credentials = Items(Tagged("source", CREDENTIALS), 1, 1)

    @validates_schema
    def _one_way_to_a_session(self, body: Json, **_: Any) -> None:
        for name in ("session_key", "session_options"):
            if name in body and "session_id" in body:
                raise ValidationError("cannot be combined with session_id", name)


class NudgeInvocation(Strict):
    content = content(text=TextBlock)
    idempotency_key = key()


def _bounded(value: Any) -> None:
    if deeper_than(value, MAX_RESULT_DEPTH):
        raise ValidationError(f"is nested more than {MAX_RESULT_DEPTH} deep")
    if len(encode(value)) > MAX_RESULT_BYTES:
        raise ValidationError("is larger than 256 KiB")


class ToolResult(Strict):
    tool_call_id = identifier("tcal", required=True)
    content = fields.Raw(required=True, allow_none=True, validate=_bounded)
    is_error = Flag()


class SubmitToolResults(Strict):
    results = Items(ToolResult, 1, 32, required=True)

    @validates_schema
    def _no_repeats(self, body: Json, **_: Any) -> None:
        named = [result["tool_call_id"] for result in body["results"]]
        for index, call_id in enumerate(named):
            if call_id in named[:index]:
                raise ValidationError({"results": {index: {"tool_call_id": ["is named twice"]}}})
