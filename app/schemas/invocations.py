"""Requests about Invocations."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from marshmallow import ValidationError, fields, post_load, validates_schema
from msgspec import convert

from app.schemas import tool_schemas
from app.schemas.fields import TOOL_NAME, Flag, Items, Matches, Strict, Tagged, TextOr, identifier, key, one_of, text
from app.schemas.outbound import NotificationTarget
from app.schemas.sessions import SessionNaming, metadata
from app.schemas.spec import ExecutionSpec, provider, take_mcp_headers
from models.access.credentials import Selection
from models.admission.inputs import separate
from models.admission.request import IfActive, SessionOptions, TurnRequest
from models.codec import Json
from models.domain.media_headers import IMAGE_TYPES, MIB, PDF
from models.domain.routes import Key
from models.domain.spec import parse_spec

MAX_CREDENTIALS = 16
API_KEY = text(65536, Matches(r"^\s*[!-~]+\s*$", error="must be printable ASCII with no spaces"), required=True)
WORKSPACE_ID = text(255, TOOL_NAME)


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
    media_type = one_of(PDF, required=True)


class DocumentBlock(Strict):
    type = one_of("document", required=True)
    source = fields.Nested(DocumentSource, required=True)
    title = text(255)


INPUT_BLOCKS = {"text": TextBlock, "image": ImageBlock, "document": DocumentBlock}


def content(blocks: Mapping[str, type[Strict]], most: int = 64, **options: Any) -> TextOr:
    return TextOr(text(), Items(Tagged("type", blocks), 1, most), **options)


class SuppliedKey(Strict):
    api_key = API_KEY
    workspace_id = WORKSPACE_ID

    @post_load
    def _as_record(self, given: Json, **_: Any) -> Key:
        return Key(given["api_key"].strip(), given.get("workspace_id"))


class StoredCredential(Strict):
    provider = provider(required=True)
    source = one_of("app_byok", "tenant_byok", "platform", required=True)

    @post_load
    def _as_record(self, given: Json, **_: Any) -> Selection:
        return Selection(given["provider"], given["source"], given.get("credential"))


class SuppliedCredential(StoredCredential):
    source = one_of("caller_ephemeral", required=True)
    credential = fields.Nested(SuppliedKey, required=True)


CREDENTIALS: dict[str, type[Strict]] = {
    "caller_ephemeral": SuppliedCredential,
    **dict.fromkeys(("app_byok", "tenant_byok", "platform"), StoredCredential),
}


class CreateInvocation(SessionNaming):
    max_bytes = 24 * MIB  # with media

    agent_key = key(required=True)
    session_id = identifier("sesn")
    idempotency_key = key(required=True)
    replaces = identifier("invk", metadata={"description": "A turn to take back, with all after it."})
    if_active = one_of(*get_args(IfActive))
    metadata = metadata()
    input = content(INPUT_BLOCKS, metadata={"description": "Required, but with `replaces`, to repeat that turn's."})
    notify = fields.Nested(NotificationTarget)
    spec = fields.Nested(ExecutionSpec, required=True)
    provider_credentials = Items(Tagged("source", CREDENTIALS), 1, MAX_CREDENTIALS)

    @validates_schema
    def _one_way_to_a_session(self, body: Json, **_: Any) -> None:
        for name in ("session_key", "session_options"):
            if name in body and "session_id" in body:
                raise ValidationError("cannot be combined with session_id", name)

    @validates_schema
    def _has_input(self, body: Json, **_: Any) -> None:
        if "input" not in body and "replaces" not in body:
            raise ValidationError("is required", "input")

    @validates_schema
    def _one_source_a_provider(self, body: Json, **_: Any) -> None:
        named = [selection.provider for selection in body.get("provider_credentials", ())]
        if len(set(named)) < len(named):
            raise ValidationError("must not name a provider twice", "provider_credentials")

    @post_load(pass_original=True)
    def _as_record(self, body: Json, sent: Json, **_: Any) -> TurnRequest:
        """The spec is snapshotted as it was sent, with its members in their order, less its secrets."""
        spec = parse_spec(body.pop("spec"))
        tool_schemas.check(spec.schemas_in(None))  # the whole of JSON Schema is checked in a process of its own
        content, media = separate(body.pop("input", []), "/input")
        if "replaces" in body and body.get("if_active") != "reject":  # a live turn is among those replaced
            body["if_active"] = "supersede"
        return TurnRequest(
            content=content,
            media=media,
            spec=spec,
            spec_as_sent=sent["spec"],
            mcp_headers=take_mcp_headers(sent["spec"]),
            session_options=convert(body.pop("session_options", {}), SessionOptions),
            credentials=body.pop("provider_credentials", []),
            **body,
        )


class NudgeRequest(NamedTuple):
    content: str | list[Json]  # as it was sent, since reads give it back
    idempotency_key: str | None


class NudgeInvocation(Strict):
    content = content({"text": TextBlock}, required=True)
    idempotency_key = key()

    @post_load(pass_original=True)
    def _as_record(self, body: Json, sent: Json, **_: Any) -> NudgeRequest:
        return NudgeRequest(sent["content"], body.get("idempotency_key"))


class InterruptInvocation(Strict):
    when_empty = {"immediate": False}

    immediate = Flag(required=True)
