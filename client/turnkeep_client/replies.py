"""Replies that are not resources: receipts, reports and the catalog."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from turnkeep_client.resources import (
    InvocationChange,
    Json,
    Limits,
    Message,
    NudgeStatus,
    Resource,
    Status,
    Tokens,
    ToolCall,
    Usage,
)


class Acknowledgement(Resource):
    agent_id: str
    session_id: str
    invocation_id: str
    status: Status
    deduplicated: bool
    deadline_at: datetime
    limits: Limits


class NudgeReceipt(Resource):
    pending_input_id: str
    state: NudgeStatus
    deduped: bool
    after_sequence: int


class ResultReceipt(Resource):
    tool_call_id: str
    status: Literal["completed", "failed"]
    deduplicated: bool


class ResultsReceipt(Resource):
    invocation_id: str
    session_id: str
    status: Status
    results: list[ResultReceipt]
    pending_tool_calls: list[ToolCall]


class DecisionReceipt(Resource):
    tool_call_id: str
    approved: bool
    deduplicated: bool


class ApprovalsReceipt(Resource):
    invocation_id: str
    session_id: str
    status: Status
    decisions: list[DecisionReceipt]
    pending_approvals: list[ToolCall]


class ClaimedCalls(Resource):
    items: list[ToolCall]


class Lease(Resource):
    id: str
    attempt: int
    lease_expires_at: datetime


class AddedMessages(Resource):
    messages: list[Message]


class TranscriptPart(Resource):
    messages: list[Message]
    invocation_changes: list[InvocationChange]
    resume_cursor: str


class TranscriptPage(TranscriptPart):
    has_more: bool
    next_page_token: str | None


class UsageBucket(Tokens):
    day: date
    app_id: str
    provider: str
    model: str
    invocations: int
    model_calls: int
    estimated_cost: float


class DailyUsage(Resource):
    start_date: date
    end_date: date
    items: list[UsageBucket]


class Pricing(Resource):
    status: Literal["priced", "unpriced", "unknown"]
    pricing_version: str
    currency: str | None = None
    unit: str | None = None
    input: Decimal | None = None
    output: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    updated_at: date | None = None


class Model(Resource):
    provider: str
    id: str
    cataloged: bool
    pricing: Pricing
    display_name: str | None = None
    description: str | None = None
    context_window_tokens: int | None = None
    max_output_tokens: int | None = None
    input_modalities: list[str] = []
    recommended: bool = False
    deprecated: bool = False
    controls: Json | None = None


class Catalog(Resource):
    items: list[Model]
    catalog_version: str


class McpTool(Resource):
    server_name: str
    projected_name: str
    remote_name: str
    description: str
    input_schema: Json
    annotations: dict[str, bool | None]


class McpExclusion(Resource):
    server_name: str
    remote_name: str
    reason: str


class McpTools(Resource):
    tools: list[McpTool]
    exclusions: list[McpExclusion]


class Authentication(Resource):
    credential_id: str
    app_id: str | None = None
    effective_profile: str
    tenant_key: str | None = None
    session_id: str | None = None
    operations: list[str]
    is_admin: bool = False
    method: str
    assurance: str


class Identity(Resource):
    authentication: Authentication


class ProviderFault(Resource):
    status: int | None
    type: str | None
    message: str
    request_id: str | None


class ModelCall(Resource):
    number: int
    iteration: int
    purpose: str
    provider: str
    model: str
    outcome: str
    started_at: datetime
    first_token_ms: int | None
    duration_ms: int | None
    usage: Usage | None
    error: ProviderFault | None


class ModelCalls(Resource):
    items: list[ModelCall]


class ModelCallRequest(Resource):
    body: Json
    is_exact: bool
