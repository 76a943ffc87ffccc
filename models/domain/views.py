"""The public form of each record. These types are also the response schemas of the OpenAPI document."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from models.codec import Json
from models.domain import deadlines, sessions
from models.domain.content import Content, TextContent, shown
from models.domain.delegation import Parent, WaitingDescendant
from models.domain.host_calls import HostCall
from models.domain.routes import KeySource
from models.domain.schedules import Firing, FiringOutcome, WithKey
from models.domain.sessions import Phase, Role
from models.domain.tries import ProviderFault, Purpose, Try, TryOutcome
from models.domain.turns import (
    LIVE,
    Approval,
    Call,
    Failure,
    Limits,
    Nudge,
    NudgeStatus,
    OutputProvenance,
    Status,
    StopReason,
    Turn,
)
from models.domain.usage import Usage

Timestamp = Annotated[datetime, Meta(tz=True)]
ScheduleStatus = Literal["active", "paused", "finished", "stopped"]
SpecAsSent = Annotated[Json, Meta(extra_json_schema={"$ref": "#/components/schemas/ExecutionSpec"})]
TextBlockAsSent = Annotated[Json, Meta(extra_json_schema={"$ref": "#/components/schemas/TextBlock"})]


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
    deadline_at: Timestamp | None


class PendingApproval(View):
    id: str
    name: str
    input: Json


class ClaimedCall(View):
    id: str
    name: str
    input: Json
    invocation_id: str
    session_id: str
    tenant_key: str | None
    user_key: str | None
    metadata: dict[str, str] | None
    attempt: int
    lease_expires_at: Timestamp


class Acknowledgement(View):
    agent_id: str
    session_id: str
    invocation_id: str
    status: Status
    deduplicated: bool
    deadline_at: Timestamp
    limits: Limits


class Invocation(View):
    id: str
    agent_id: str
    session_id: str
    spec_id: str
    spec: SpecAsSent | None
    status: Status
    stop_reason: StopReason | None
    attempt: int
    error: Failure | None
    usage: Usage | None
    provenance: Provenance | None
    structured_output: Json | None
    structured_output_provenance: OutputProvenance | None
    metadata: dict[str, str] | None
    limits: Limits
    active_execution_ms: int
    deadline_at: Timestamp | None
    created_at: Timestamp
    updated_at: Timestamp
    ended_at: Timestamp | None
    pending_tool_calls: list[PendingToolCall] = []
    pending_approvals: list[PendingApproval] = []
    approvals: list[Approval] = []
    queued_input: list[Content] = []
    replaced_by: str | None = None
    parent: Parent | None = None
    waiting_descendants: list[WaitingDescendant] = []
    schedule: Firing | None = None


class Message(View):
    id: str
    session_id: str
    agent_id: str
    invocation_id: str
    sequence: int
    role: Role
    content: list[Content]
    created_at: Timestamp
    phase: Phase | None = None


class Result(View):
    invocation: Invocation
    messages: list[Message]
    output_text: str | None


class InvocationChange(View):
    invocation_id: str
    revision: int
    status: Status
    through_message_sequence: int
    occurred_at: Timestamp
    error: Failure | None
    usage: Usage | None
    provenance: Provenance | None
    structured_output: Json | None
    structured_output_provenance: OutputProvenance | None
    replaced_by: str | None = None


class Retention(View):
    ttl_seconds: int


class Session(View):
    id: str
    agent_id: str | None
    tenant_key: str | None
    session_key: str | None
    user_key: str | None
    compaction: sessions.Compaction | None
    retention: Retention | None
    expires_at: Timestamp | None
    metadata: dict[str, str] | None
    active_invocation_id: str | None
    active_invocation_status: Status | None
    usage: Usage | None
    created_at: Timestamp
    updated_at: Timestamp
    pending_tool_calls: list[PendingToolCall] = []
    pending_approvals: list[PendingApproval] = []
    forked_from: sessions.Origin | None = None
    chat_id: str | None = None


class Agent(View):
    id: str
    agent_key: str
    created_at: Timestamp


class ModelCall(View):
    number: int
    iteration: int
    purpose: Purpose
    provider: str
    model: str
    outcome: TryOutcome
    started_at: Timestamp
    first_token_ms: int | None
    duration_ms: int | None
    usage: Usage | None
    error: ProviderFault | None


class PendingInput(View):
    id: str
    invocation_id: str
    status: NudgeStatus
    content: str | list[TextBlockAsSent]
    created_at: Timestamp
    idempotency_key: str | None = None
    settled_at: Timestamp | None = None
    drained_at: Timestamp | None = None
    drained_message_sequence: int | None = None


class Schedule(View):
    id: str
    schedule_key: str
    tenant_key: str | None
    status: ScheduleStatus
    cron: str | None
    at: Timestamp | None
    timezone: str
    paused: bool
    request: Json
    key_id: str
    next_at: Timestamp | None
    last_outcome: FiringOutcome | None
    created_at: Timestamp
    updated_at: Timestamp


def _deadline(turn: Turn) -> datetime | None:
    if turn.status != "waiting":
        return turn.deadline_at
    return waiting.at if (waiting := deadlines.nearest(turn)) else None


def pending_tool_calls(turn: Turn | None) -> list[PendingToolCall]:
    if not turn or turn.status != "waiting":
        return []
    return [PendingToolCall(call.id, call.name, call.input, _deadline(turn)) for call in turn.host_calls]


def pending_approvals(turn: Turn | None) -> list[PendingApproval]:
    return [PendingApproval(call.id, call.name, call.input) for call in turn.undecided_calls] if turn else []


def claimed_call(leased: HostCall, call: Call, turn: Turn) -> ClaimedCall:
    assert leased.lease_expires_at
    return ClaimedCall(
        id=call.id,
        name=call.name,
        input=call.input,
        invocation_id=turn.id,
        session_id=turn.session_id,
        tenant_key=turn.tenant_key or None,
        user_key=turn.speaker,
        metadata=turn.metadata,
        attempt=leased.attempt,
        lease_expires_at=leased.lease_expires_at,
    )


def invocation(turn: Turn, spec: Json | None = None) -> Invocation:
    progress, provenance = turn.progress, None
    usage = None if turn.is_live or turn.status == "cancelled" else turn.usage
    if usage and (served := progress.served_model):
        by = turn.routes[progress.answered_by]
        provenance = Provenance(by.provider, by.model, served, by.key_source, by.key_id, by.key_version_id)
    return Invocation(
        id=turn.id,
        agent_id=turn.agent_id,
        session_id=turn.session_id,
        spec_id=turn.spec_id,
        spec=spec,
        status=turn.shown_status,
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
        pending_approvals=pending_approvals(turn),
        approvals=list(progress.approvals),
        queued_input=shown(progress.queued_input) if progress.queued_input else [],
        replaced_by=turn.replaced_by,
        parent=turn.parent,
        waiting_descendants=turn.waiting_descendants,
        schedule=turn.schedule,
    )


def message(row: sessions.Message, agent_id: str | None, *, with_reasoning: bool = False) -> Message:
    content = shown(row.content, with_reasoning=with_reasoning)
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


def invocation_change(row: sessions.Transition, turn: Invocation | None) -> InvocationChange:
    """`turn` matters only to a change that ended it."""
    ended = None if row.status in LIVE else turn
    return InvocationChange(
        invocation_id=row.invocation_id,
        revision=row.revision,
        status=row.status,
        through_message_sequence=row.through_sequence,
        occurred_at=row.occurred_at,
        error=ended.error if ended else None,
        usage=ended.usage if ended else None,
        provenance=ended.provenance if ended else None,
        structured_output=ended.structured_output if ended else None,
        structured_output_provenance=ended.structured_output_provenance if ended else None,
        replaced_by=row.replaced_by,
    )


def session(row: sessions.Session, live_turn: Turn | None) -> Session:
    return Session(
        id=row.id,
        agent_id=row.agent_id,
        tenant_key=row.tenant_key or None,
        session_key=row.session_key,
        user_key=row.user_key,
        compaction=row.compaction,
        retention=Retention(row.ttl_seconds) if row.ttl_seconds else None,
        expires_at=row.expires_at,
        metadata=row.metadata,
        active_invocation_id=live_turn.id if live_turn else None,
        active_invocation_status=live_turn.shown_status if live_turn else None,
        usage=row.usage,
        created_at=row.created_at,
        updated_at=row.updated_at,
        pending_tool_calls=pending_tool_calls(live_turn),
        pending_approvals=pending_approvals(live_turn),
        forked_from=row.forked_from,
        chat_id=row.chat_id,
    )


def model_call(number: int, row: Try) -> ModelCall:
    record = row.record
    return ModelCall(
        number=number,
        iteration=record.iteration,
        purpose=record.purpose,
        provider=record.provider,
        model=record.model,
        outcome=record.outcome,
        started_at=row.started_at,
        first_token_ms=record.first_token_ms,
        duration_ms=record.duration_ms,
        usage=record.usage,
        error=record.error,
    )


def pending_input(row: Nudge) -> PendingInput:
    view = PendingInput(row.id, row.invocation_id, row.status, row.content, row.created_at, row.idempotency_key)
    view.settled_at = row.settled_at
    if row.status == "drained":
        view.drained_at, view.drained_message_sequence = row.settled_at, row.message_sequence
    return view


def schedule(row: WithKey) -> Schedule:
    return Schedule(
        id=row.id,
        schedule_key=row.schedule_key,
        tenant_key=row.tenant_key or None,
        status=_schedule_status(row),
        cron=row.timing.cron,
        at=row.timing.at,
        timezone=row.timing.timezone,
        paused=row.paused,
        request=row.request,
        key_id=row.key_id,
        next_at=row.next_at if row.is_key_active else None,
        last_outcome=row.last_outcome,
        created_at=row.created_at,
        updated_at=row.updated_at,
    )


def _schedule_status(row: WithKey) -> ScheduleStatus:
    if not row.is_key_active:
        return "stopped"
    if row.paused:
        return "paused"
    return "active" if row.next_at else "finished"
