"""Callbacks and notifications: the row that queues one, and the body that is sent."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from models.codec import Json
from models.domain.delegation import WaitingDescendant
from models.domain.turns import FailureCode, Status, StopReason, TurnEvent


class Delivery(Struct, kw_only=True):
    """A callback, if it has a tool call; otherwise a notification."""

    id: str
    session_id: str
    invocation_id: str
    app_id: str
    tool_call_id: str | None = None
    sequence: int | None = None
    url: str
    body: str
    attempts: int = 0
    last_error: str | None = None
    ready_at: datetime  # no attempt starts sooner
    due_at: datetime | None  # when to resend the wake-up; null once it has failed for good
    created_at: datetime


class Envelope(Struct, omit_defaults=True):
    schema_version: Literal[1]
    delivery_id: str
    invocation_id: str
    session_id: str
    agent_key: str


class CallbackEnvelope(Envelope):
    tool_call_id: str
    tool_name: str
    tenant_key: str | None = None


class Callback(Struct):
    nvoken: CallbackEnvelope
    input: Json


class CallbackReply(Struct):
    content: Any
    is_error: bool = False


class NotificationEnvelope(Envelope):
    event: TurnEvent
    sequence: int
    tenant_key: str | None


class NotifiedInvocation(Struct, omit_defaults=True):
    status: Status
    stop_reason: StopReason | None = None
    failure_code: FailureCode | None = None
    waiting_tool_call_ids: list[str] = []
    waiting_approval_ids: list[str] = []
    waiting_descendants: list[WaitingDescendant] = []


class Notification(Struct):
    nvoken: NotificationEnvelope
    invocation: NotifiedInvocation
