"""Verifying the callbacks and notifications that turnkeep sends."""

import hmac
import json
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from turnkeep_client.errors import TurnkeepError
from turnkeep_client.resources import Json, Resource, Status, ToolCall, WaitingDescendant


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
        turn = self.model_dump(include={"invocation_id", "session_id", "tenant_key"})
        return ToolCall(id=self.tool_call_id, name=self.tool_name, input=self.input, **turn)


class InvocationFacts(Resource):
    status: Status
    stop_reason: str | None = None
    failure_code: str | None = None
    waiting_tool_call_ids: list[str] = []
    waiting_approval_ids: list[str] = []
    waiting_descendants: list[WaitingDescendant] = []


class Notification(Delivery):
    """A turn is waiting or has ended. `sequence` rises within one turn."""

    event: str
    sequence: int
    invocation: InvocationFacts


@dataclass(frozen=True)
class _Signature:
    delivery_id: str
    timestamp: str
    digest: str

    @classmethod
    def from_headers(cls, headers: Headers) -> Self:
        found = {name.lower(): value for name, value in headers.items()}
        version = found.get("x-nvoken-signature-version")
        delivery_id = found.get("x-nvoken-delivery-id", "")
        timestamp = found.get("x-nvoken-timestamp", "")
        digest = found.get("x-nvoken-signature", "")
        if version != "v1" or not re.fullmatch("[0-9]{1,12}", timestamp) or not (delivery_id + digest).isascii():
            raise InvalidSignature("The signature's headers are missing or malformed.")
        return cls(delivery_id, timestamp, digest)

    def matches(self, body: bytes, secret: str) -> bool:
        signed = f"v1.{self.delivery_id}.{self.timestamp}.".encode() + body
        expected = hmac.digest(secret.encode(), signed, "sha256").hex()
        return hmac.compare_digest(self.digest, f"sha256={expected}")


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
    signature = _Signature.from_headers(headers)
    if not any(signature.matches(body, candidate) for candidate in secrets):
        raise InvalidSignature("The signature does not match.")
    if now is None:
        now = time.time()
    if abs(now - int(signature.timestamp)) > tolerance_seconds:
        raise InvalidSignature("The signature's timestamp is too far from now.")
    return _parse(body)


def _parse(body: bytes) -> Callback | Notification:
    """Only the body is signed, so it decides the kind, and `Content-Type` and `Idempotency-Key` are not read."""
    document = json.loads(body)
    envelope = document.pop("nvoken")
    members = envelope | document
    kind = Callback if "tool_call_id" in members else Notification
    return kind.model_validate(members)
