"""Verifying the callbacks and notifications that turnkeep sends."""

import hmac
import json
import re
import time
from collections.abc import Iterable, Sequence
from typing import Protocol

from turnkeep_client.errors import TurnkeepError
from turnkeep_client.resources import Json, Resource, Status, ToolCall


class Headers(Protocol):
    """A dict, or any web framework's headers."""

    def items(self) -> Iterable[tuple[str, str]]: ...


class InvalidSignature(TurnkeepError):
    """The request is not a recent delivery from turnkeep. Answer it with 401."""


class Delivery(Resource):
    """Deliveries can repeat, with the same `delivery_id`."""

    delivery_id: str
    invocation_id: str
    session_id: str
    agent_key: str
    tenant_key: str | None = None


class Callback(Delivery):
    """A tool call. Reply with the JSON `{"content": ..., "is_error": false}`."""

    tool_call_id: str
    tool_name: str = ""
    input: Json

    @property
    def call(self) -> ToolCall:
        return ToolCall(id=self.tool_call_id, name=self.tool_name, input=self.input)


class InvocationFacts(Resource):
    status: Status
    stop_reason: str | None = None
    failure_code: str | None = None
    waiting_tool_call_ids: list[str] = []


class Notification(Delivery):
    """A turn is waiting or has ended. `sequence` rises within one turn."""

    event: str
    sequence: int
    invocation: InvocationFacts


def verify(
    body: bytes,
    headers: Headers,
    secret: str | Sequence[str],
    *,
    tolerance_seconds: float = 300,
    now: float | None = None,
) -> Callback | Notification:
    """`body` is the bytes as they arrived. While rotating, pass both secrets."""
    secrets = [secret] if isinstance(secret, str) else secret
    if not secrets or not all(secrets):
        raise ValueError("A signing secret must not be empty.")
    found = {name.lower(): value for name, value in headers.items()}
    version, delivery_id, timestamp, signature = (
        found.get(f"x-nvoken-{name}", "") for name in ("signature-version", "delivery-id", "timestamp", "signature")
    )
    if version != "v1" or not re.fullmatch("[0-9]{1,12}", timestamp) or not (delivery_id + signature).isascii():
        raise InvalidSignature("The signature's headers are missing or malformed.")
    signed = f"v1.{delivery_id}.{timestamp}.".encode() + body
    expected = (f"sha256={hmac.digest(key.encode(), signed, 'sha256').hex()}" for key in secrets)
    if not any(hmac.compare_digest(signature, candidate) for candidate in expected):
        raise InvalidSignature("The signature does not match.")
    if abs((time.time() if now is None else now) - int(timestamp)) > tolerance_seconds:
        raise InvalidSignature("The signature's timestamp is too far from now.")
    # Only the body is signed, so it decides the kind, and `Content-Type` and `Idempotency-Key` are not read.
    document = json.loads(body)
    members = document.pop("nvoken") | document
    return (Callback if "tool_call_id" in members else Notification).model_validate(members)
