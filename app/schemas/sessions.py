"""Requests about Sessions."""

from typing import Any

from marshmallow import ValidationError, fields, post_load, validates_schema
from msgspec import convert

from app.schemas.fields import CHAT_ID, Matches, Strict, Strings, TextOr, Whole, between, key, one_of
from app.schemas.spec import ModelChoice, not_empty
from models.admission.request import SessionRequest
from models.codec import Json
from models.rules.metadata import MAX_METADATA_KEYS

METADATA_KEY = Matches(r"^[A-Za-z0-9_.:-]{1,64}$", error="must be named with up to 64 letters, digits and `_.:-`")


def _short(value: str) -> None:
    if len(value.encode()) > 512:
        raise ValidationError("is longer than 512 bytes")


def metadata() -> Strings:
    return Strings(METADATA_KEY, fields.String(validate=_short), MAX_METADATA_KEYS)


class CompactionOption(Strict):
    trigger_tokens = TextOr(one_of("auto"), Whole(validate=between(4096, 1_000_000)), required=True)
    model = fields.Nested(ModelChoice)


class RetentionOption(Strict):
    ttl_seconds = Whole(required=True, validate=between(3600, 30 * 86400))


class SessionOptions(Strict):
    compaction = fields.Nested(CompactionOption)
    retention = fields.Nested(RetentionOption)
    metadata = metadata()


class SessionNaming(Strict):
    tenant_key = key()
    user_key = key()
    session_key = key()
    session_options = fields.Nested(SessionOptions, validate=not_empty)


class CreateSession(SessionNaming):
    agent_key = key()
    chat_id = fields.String(validate=CHAT_ID, metadata={"description": "Opens it to its user's client tokens."})

    @validates_schema
    def _members_agree(self, body: Json, **_: Any) -> None:
        if "session_key" in body and "agent_key" not in body:
            raise ValidationError("is required with session_key", "agent_key")
        for name in ("agent_key", "user_key"):
            if "chat_id" in body and name not in body:
                raise ValidationError("is required with chat_id", name)
        if "compaction" in body.get("session_options", ()):
            problem = "needs a model, so set it on the Invocation that creates the Session"
            raise ValidationError({"session_options": {"compaction": [problem]}})

    @post_load
    def _as_record(self, body: Json, **_: Any) -> SessionRequest:
        return convert(body, SessionRequest)


class UpdateSession(Strict):
    metadata = Strings(METADATA_KEY, fields.String(validate=_short, allow_none=True), 1000, required=True)

    @post_load
    def _as_patch(self, body: Json, **_: Any) -> dict[str, str | None]:
        return body["metadata"]
