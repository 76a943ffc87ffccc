"""Turns, Sessions and their messages, as the API returns them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]
Status = Literal["queued", "running", "waiting", "completed", "incomplete", "failed", "cancelled"]
NudgeStatus = Literal["pending", "drained", "expired", "cancelled"]


class Resource(BaseModel):
    """Members that a newer server adds are kept, as attributes."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class Limits(Resource):
    total_timeout_seconds: int
    active_timeout_seconds: int
    waiting_timeout_seconds: int | None
    max_iterations: int
    max_output_tokens: int | None = None
    max_estimated_cost_usd: float | None = None


class Cost(Resource):
    input: float
    output: float
    cache_read: float
    cache_write: float
    total: float
    currency: str | None = None
    model: str | None = None


class Tokens(Resource):
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    reasoning_tokens: int = 0


class Usage(Tokens):
    iterations: int = 0
    estimated_cost: Cost | None = None


class Failure(Resource):
    code: str
    message: str
    details: Json = {}


class Provenance(Resource):
    provider: str
    requested_model: str
    served_model: str
    credential_source: str
    provider_credential_id: str | None = None
    credential_version_id: str | None = None


class ToolCall(Resource):
    """The members after `deadline_at` are those of a claimed call, which is what a local tool receives."""

    id: str
    name: str
    input: Json
    deadline_at: datetime | None = None
    invocation_id: str = ""
    session_id: str = ""
    tenant_key: str | None = None
    user_key: str | None = None
    metadata: dict[str, str] | None = None
    attempt: int = 1
    lease_expires_at: datetime | None = None


class Approval(Resource):
    tool_call_id: str
    name: str
    approved: bool
    reason: str | None = None
    decided_by: str | None = None
    key_id: str
    decided_at: datetime


class Standing(Resource):
    """A turn's status and, once it has ended, what came of it."""

    status: Status
    error: Failure | None
    usage: Usage | None
    provenance: Provenance | None
    structured_output: Json | None
    structured_output_provenance: Json | None
    replaced_by: str | None = None


class Parent(Resource):
    invocation_id: str
    tool_call_id: str


class WaitingDescendant(Resource):
    invocation_id: str
    tool_call_ids: list[str]
    approval_ids: list[str]
    since: datetime


class Firing(Resource):
    key: str
    fired_at: datetime


class Invocation(Standing):
    id: str
    agent_id: str
    session_id: str
    spec_id: str
    spec: Json | None
    stop_reason: str | None
    attempt: int
    metadata: dict[str, str] | None
    limits: Limits
    active_execution_ms: int
    deadline_at: datetime | None
    created_at: datetime
    updated_at: datetime
    ended_at: datetime | None
    pending_tool_calls: list[ToolCall] = []
    pending_approvals: list[ToolCall] = []
    approvals: list[Approval] = []
    queued_input: list[Json] = []
    parent: Parent | None = None
    waiting_descendants: list[WaitingDescendant] = []
    schedule: Firing | None = None


class InvocationChange(Standing):
    invocation_id: str
    revision: int
    through_message_sequence: int | None
    occurred_at: datetime


class Message(Resource):
    id: str
    session_id: str
    agent_id: str
    invocation_id: str
    sequence: int
    role: Literal["user", "assistant", "tool"]
    content: list[Json]
    created_at: datetime
    phase: Literal["commentary", "final_answer"] | None = None

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.content if block["type"] == "text")


class Result(Resource):
    invocation: Invocation
    messages: list[Message]
    output_text: str | None


class Origin(Resource):
    session_id: str
    through_sequence: int


class Session(Resource):
    id: str
    agent_id: str | None
    tenant_key: str | None
    session_key: str | None
    user_key: str | None
    compaction: Json | None
    retention: dict[str, int] | None
    expires_at: datetime | None
    metadata: dict[str, str] | None
    active_invocation_id: str | None
    active_invocation_status: Status | None
    usage: Usage | None
    created_at: datetime
    updated_at: datetime
    pending_tool_calls: list[ToolCall] = []
    pending_approvals: list[ToolCall] = []
    forked_from: Origin | None = None
    chat_id: str | None = None


class Agent(Resource):
    id: str
    agent_key: str
    created_at: datetime


class PendingInput(Resource):
    id: str
    invocation_id: str
    status: NudgeStatus
    content: str | list[Json]
    created_at: datetime
    idempotency_key: str | None = None
    settled_at: datetime | None = None
    drained_at: datetime | None = None
    drained_message_sequence: int | None = None
