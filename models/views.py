"""The public form of each record. These types are also the response schemas of the OpenAPI document."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from models import clocks, records
from models.codec import Json
from models.public_blocks import Content, TextContent, shown
from models.records import Failure, KeySource, Limits, NudgeStatus, Role, Status, StopReason, Turn
from models.usage import Usage


class View(Struct, omit_defaults=True):
    """A member with a default is left out while it has that value."""


class Provenance(View):
    provider: str
    requested_model: str
    served_model: str
    credential_source: KeySource
    provider_credential_id: str | None = None
    credential_version_id: str | None = None


class PendingToolCall(View):
    id: str
    name: str
    input: Json
    deadline_at: datetime | None


class Invocation(View):
    id: str
    agent_id: str
    session_id: str
    spec_id: str
    spec: Json | None
    status: Status
    stop_reason: StopReason | None
    attempt: int
    error: Failure | None
    usage: Usage | None
    provenance: Provenance | None
    structured_output: Json | None
    structured_output_provenance: Json | None
    metadata: dict[str, str] | None
    limits: Limits
    active_execution_ms: int
    deadline_at: datetime | None
    created_at: datetime
    updated_at: datetime
    ended_at: datetime | None
    pending_tool_calls: list[PendingToolCall] = []


class Message(View):
    id: str
    session_id: str
    agent_id: str
    invocation_id: str
    sequence: int
    role: Role
    content: list[Content]
    created_at: datetime
    phase: Literal["commentary", "final_answer"] | None = None


class Result(View):
    invocation: Invocation
    messages: list[Message]
    output_text: str | None


class InvocationChange(View):
    invocation_id: str
    revision: int
    status: Status
    through_message_sequence: int
    occurred_at: datetime
    error: Failure | None
    usage: Usage | None
    provenance: Provenance | None
    structured_output: Json | None
    structured_output_provenance: Json | None


class Session(View):
    id: str
    agent_id: str | None
    tenant_key: str | None
    session_key: str | None
    user_key: str | None
    compaction: records.Compaction | None
    retention: dict[str, int] | None
    expires_at: datetime | None
    metadata: dict[str, str] | None
    active_invocation_id: str | None
    active_invocation_status: Status | None
    usage: Usage | None
    created_at: datetime
    updated_at: datetime
    pending_tool_calls: list[PendingToolCall] = []


class Agent(View):
    id: str
    agent_key: str
    created_at: datetime


class PendingInput(View):
    id: str
    invocation_id: str
    status: NudgeStatus
    content: Any
    created_at: datetime
    idempotency_key: str | None = None
    settled_at: datetime | None = None
    drained_at: datetime | None = None
    drained_message_sequence: int | None = None


def _deadline(turn: Turn) -> datetime | None:
    if turn.status != "waiting":
        return turn.deadline_at
    return waiting.at if (waiting := clocks.deadline(turn)) else None


def pending_tool_calls(turn: Turn | None) -> list[PendingToolCall]:
    if not turn or turn.status != "waiting":
        return []
    calls = (call for call in turn.progress.calls if call.mode == "host")
    return [PendingToolCall(call.id, call.name, call.input, _deadline(turn)) for call in calls]


def invocation(turn: Turn, spec: Json | None = None) -> Invocation:
    progress, provenance = turn.progress, None
    usage = None if turn.is_live or turn.status == "cancelled" else turn.usage
    if usage and (served := progress.served_model):
        provenance = Provenance(turn.provider, turn.model, served, turn.key_source, turn.key_id, turn.key_version_id)
    return Invocation(
        id=turn.id,
        agent_id=turn.agent_id,
        session_id=turn.session_id,
        spec_id=turn.spec_id,
        spec=spec,
        status=turn.status,
        stop_reason=turn.stop_reason,
        attempt=turn.attempt,
        error=turn.error,
        usage=usage,
        provenance=provenance,
        structured_output=progress.output if turn.stop_reason else None,
        structured_output_provenance=progress.output_provenance if turn.stop_reason else None,
        metadata=turn.metadata,
        limits=turn.limits,
        active_execution_ms=progress.active_ms,
        deadline_at=_deadline(turn),
        created_at=turn.created_at,
        updated_at=turn.updated_at,
        ended_at=turn.ended_at,
        pending_tool_calls=pending_tool_calls(turn),
    )


def message(row: records.Message, agent_id: str | None) -> Message:
    content = shown(row.content)
    view = Message(
        row.id, row.session_id, agent_id or "", row.invocation_id, row.sequence, row.role, content, row.created_at
    )
    if row.role == "assistant":
        view.phase = "final_answer" if row.is_answer else "commentary"
    return view


def result(turn: Invocation, messages: list[Message]) -> Result:
    blocks = (block for message in messages if message.role == "assistant" for block in message.content)
    texts = [block.text for block in blocks if isinstance(block, TextContent)]
    return Result(turn, messages, "".join(texts) if texts and turn.status == "completed" else None)


def invocation_change(row: records.Transition, turn: Invocation | None) -> InvocationChange:
    """`turn` matters only to a change that ended it."""
    when = row.invocation_id, row.revision, row.status, row.through_sequence, row.occurred_at
    if turn is None or row.status in records.LIVE:
        return InvocationChange(*when, None, None, None, None, None)
    output = turn.structured_output, turn.structured_output_provenance
    return InvocationChange(*when, turn.error, turn.usage, turn.provenance, *output)


def session(row: records.Session, live_turn: Turn | None) -> Session:
    return Session(
        id=row.id,
        agent_id=row.agent_id,
        tenant_key=row.tenant_key or None,
        session_key=row.session_key,
        user_key=row.user_key,
        compaction=row.compaction,
        retention={"ttl_seconds": row.ttl_seconds} if row.ttl_seconds else None,
        expires_at=row.expires_at,
        metadata=row.metadata,
        active_invocation_id=live_turn.id if live_turn else None,
        active_invocation_status=live_turn.status if live_turn else None,
        usage=row.usage,
        created_at=row.created_at,
        updated_at=row.updated_at,
        pending_tool_calls=pending_tool_calls(live_turn),
    )


def pending_input(row: records.Nudge) -> PendingInput:
    view = PendingInput(row.id, row.invocation_id, row.status, row.content, row.created_at, row.idempotency_key)
    view.settled_at = row.settled_at
    if row.status == "drained":
        view.drained_at, view.drained_message_sequence = row.settled_at, row.message_sequence
    return view
