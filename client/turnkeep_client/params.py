"""The members of requests, for type checkers and editors. The server is what validates them."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, NotRequired, Required, TypedDict

from turnkeep_client.business import Period
from turnkeep_client.resources import Json, Status


class ModelName(TypedDict):
    provider: str
    id: str


class RequestedLimits(TypedDict, total=False):
    total_timeout_seconds: int
    active_timeout_seconds: int
    waiting_timeout_seconds: int
    max_output_tokens: int
    max_estimated_cost_usd: float
    max_iterations: int


class Sampling(TypedDict):
    temperature: float


class Reasoning(TypedDict, total=False):
    effort: Literal["low", "medium", "high", "xhigh", "max"]
    budget_tokens: int


class ToolChoice(TypedDict):
    mode: Literal["auto", "none", "required", "named"]
    name: NotRequired[str]


class Outcome(TypedDict):
    description: str
    rubric: str


class McpServer(TypedDict, total=False):
    name: Required[str]
    url: Required[str]
    transport: Literal["streamable_http"]
    allowed_tools: Sequence[str]
    headers: Mapping[str, str]
    timeouts: Mapping[Literal["discovery_seconds", "call_seconds"], int]
    approval: Literal["required"] | Sequence[str]


class SpecOptions(TypedDict, total=False):
    instructions: str
    limits: RequestedLimits
    sampling: Sampling
    reasoning: Reasoning
    tool_choice: ToolChoice
    outcome: Outcome
    mcp_servers: Sequence[McpServer]
    provider_tools: Sequence[Json]


class Spec(SpecOptions, total=False):
    model: Required[ModelName]
    fallback_models: Sequence[ModelName]
    tools: Sequence[Json]
    structured_output: Json
    schema_dialect: Literal["2020-12"]


class Compaction(TypedDict):
    trigger_tokens: int | Literal["auto"]
    model: NotRequired[ModelName]


class SessionOptions(TypedDict, total=False):
    compaction: Compaction
    retention: Mapping[Literal["ttl_seconds"], int]
    metadata: Mapping[str, str]


class SessionNaming(TypedDict, total=False):
    agent_key: str | None
    tenant_key: str | None
    user_key: str | None
    session_key: str | None
    session_options: SessionOptions


class NewSession(SessionNaming, total=False):
    chat_id: str | None


class Notify(TypedDict):
    url: str
    events: NotRequired[Sequence[Literal["invocation.waiting", "invocation.settled"]]]


class Repeatable(SessionNaming, total=False):
    session_id: str | None
    if_active: Literal["reject", "supersede", "interrupt", "queue"]
    metadata: Mapping[str, str]
    notify: Notify
    provider_credentials: Sequence[Json]


class Admission(Repeatable, total=False):
    idempotency_key: str | None
    replaces: str | None


class Timing(TypedDict, total=False):
    cron: str
    at: datetime
    timezone: str
    paused: bool


class ToolResult(TypedDict):
    tool_call_id: str
    content: Any
    is_error: NotRequired[bool]


class Decision(TypedDict):
    tool_call_id: str
    approved: bool
    reason: NotRequired[str | None]
    decided_by: NotRequired[str | None]


class Claim(TypedDict, total=False):
    agent_key: str
    invocation_id: str
    limit: int
    lease_seconds: int
    wait_seconds: float


class Paging(TypedDict, total=False):
    page_size: int


class AgentFilters(Paging, total=False):
    agent_key: str


class WhichTenant(TypedDict, total=False):
    tenant_key: str
    default_tenant: bool


class Owner(WhichTenant, total=False):
    user_key: str


class ScheduleFilters(Paging, Owner, total=False):
    pass


class TenantFilters(AgentFilters, Owner, total=False):
    agent_id: str


class MessageFilters(Paging, total=False):
    order: Literal["asc", "desc"]
    current: bool
    """Leaves out replaced turns."""
    include: Literal["reasoning"]


class TranscriptPart(TypedDict, total=False):
    cursor: str | None
    after_sequence: int
    through_sequence: int


class SessionFilters(TenantFilters, total=False):
    chat_id: str
    session_key: str


class InvocationFilters(TenantFilters, total=False):
    session_id: str
    parent_id: str
    status: Status | list[Status]
    created_after: datetime | date
    created_before: datetime | date


class LedgerFilters(Paging, Owner, total=False):
    start_date: date
    end_date: date
    """Inclusive. Both are UTC days."""


class TokenOptions(TypedDict, total=False):
    agent_key: str
    tenant_key: str
    session_options: SessionOptions
    ttl_seconds: int
    origins: Sequence[str]
    visible_tools: Sequence[str]
    browser_tools: Sequence[str]
    approvable_tools: Sequence[str]


class KeyOptions(TypedDict, total=False):
    tenant_key: str
    session_id: str
    name: str
    expires_at: datetime


class SpendCap(TypedDict):
    usd: float
    period: Period


class TenantSettings(TypedDict, total=False):
    spend_cap: SpendCap | None
    use_own_keys: bool
    suspended: bool
