"""The rows of the database, as the rules see them."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct, field

from models.blocks import Block, InputBlock, ToolMode
from models.codec import Json
from models.spec import ModelSelection
from models.tools import McpTool
from models.usage import Usage

Status = Literal["queued", "running", "waiting", "completed", "incomplete", "failed", "cancelled"]
StopReason = Literal["end_turn", "interrupted", "max_iterations", "deadline", "max_output_tokens", "max_estimated_cost"]
Role = Literal["user", "assistant", "tool"]
NudgeStatus = Literal["pending", "drained", "expired", "cancelled"]
KeySource = Literal["caller_ephemeral", "app_byok", "tenant_byok", "platform"]

LIVE = ("queued", "running", "waiting")
DEFAULT_TENANT = ""


class Agent(Struct):
    id: str
    app_id: str
    agent_key: str
    created_at: datetime


class SpecSnapshot(Struct):
    """A spec exactly as it was sent, shared by the turns of an App that send the same."""

    id: str
    app_id: str
    digest: str
    body: Json


class Compaction(Struct, frozen=True):
    trigger_tokens: int
    model: ModelSelection


class Session(Struct, kw_only=True):
    id: str
    app_id: str
    tenant_key: str
    agent_id: str | None = None
    session_key: str | None = None
    user_key: str | None = None
    compaction: Compaction | None = None
    ttl_seconds: int | None = None
    metadata: dict[str, str] | None = None
    usage: Usage | None = None
    version: int = 0  # guards every commit
    sequence: int = 0  # of the last message
    revision: int = 0  # of the last status change
    accepted_sequence: int = 0  # the last message that a provider is known to take
    epoch: int = 0  # grows when earlier messages stop looking the same to the model
    expires_at: datetime | None = None
    created_at: datetime
    updated_at: datetime


class Limits(Struct, omit_defaults=True, frozen=True):
    total_timeout_seconds: int
    active_timeout_seconds: int
    waiting_timeout_seconds: int | None
    max_iterations: int
    max_output_tokens: int | None = None
    max_estimated_cost_usd: Decimal | None = None


class Failure(Struct, omit_defaults=True, frozen=True):
    code: str
    message: str
    details: Json = {}


class Call(Struct, omit_defaults=True, frozen=True):
    """A tool call that has no result yet."""

    id: str
    name: str
    input: Json
    mode: ToolMode
    repeatable: bool = False


class Progress(Struct, omit_defaults=True):
    """Where the agent loop stands."""

    since: datetime  # when the present status began
    iteration: int = 0
    active_ms: int = 0
    waited_ms: int = 0
    stalls: int = 0  # workers lost since the last reply
    checkpoint: str | None = None  # names the last commit by a worker, to tell whether it landed
    calls: tuple[Call, ...] = ()
    interrupted: bool = False
    reviewed: bool = False
    has_passing_blocks: bool = False  # blocks that only this turn sends to the model
    searches: int = 0
    notifications: int = 0
    served_model: str | None = None
    usage_bucket: str | None = None
    output: Json | None = None
    output_provenance: Json | None = None
    output_fault: str = "missing"
    traceparent: str | None = None
    mcp_sessions: str | None = None  # encrypted, since a session ID can stand in for a credential


class Turn(Struct, kw_only=True):
    """An Invocation."""

    id: str
    session_id: str
    app_id: str
    tenant_key: str
    user_key: str | None
    agent_id: str
    agent_key: str
    idempotency_key: str
    fingerprint: dict[str, str]
    spec_id: str
    provider: str
    model: str
    limits: Limits
    metadata: dict[str, str] | None = None
    notify: Json | None = None
    key_source: KeySource
    key_id: str | None = None
    key_version_id: str | None = None
    secrets: str | None = None
    status: Status = "queued"
    stop_reason: StopReason | None = None
    error: Failure | None = None
    usage: Usage | None = None
    attempt: int = 0
    first_sequence: int = 0  # a turn's messages are consecutive
    last_sequence: int = 0
    progress: Progress
    lease_token: str | None = None
    lease_expires_at: datetime | None = None
    attend_at: datetime | None = None
    deadline_at: datetime
    created_at: datetime
    updated_at: datetime
    ended_at: datetime | None = None

    @property
    def is_live(self) -> bool:
        return self.status in LIVE


class Message(Struct):
    id: str
    session_id: str
    invocation_id: str
    sequence: int
    role: Role
    content: list[Block]
    created_at: datetime
    is_answer: bool = False
    omitted: bool = False  # from what later turns send to the model


class Transition(Struct):
    session_id: str
    revision: int
    invocation_id: str
    status: Status
    through_sequence: int
    occurred_at: datetime


class Nudge(Struct):
    id: str
    session_id: str
    invocation_id: str
    idempotency_key: str | None
    content: Any
    created_at: datetime
    status: NudgeStatus = "pending"
    message_sequence: int | None = None
    settled_at: datetime | None = None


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


class ModelCall(Struct):
    session_id: str
    app_id: str
    tenant_key: str
    day: date
    provider: str
    model: str
    invocations: int  # 1 on a turn's first call of the day to this model
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    reasoning_tokens: int
    estimated_cost: Decimal


class Summary(Struct):
    """Stands, for the model, for a Session's messages up to a sequence."""

    session_id: str
    through_sequence: int
    content: list[InputBlock]


class Discovery(Struct):
    """The MCP tools of one turn."""

    invocation_id: str
    session_id: str
    tools: list[McpTool]


class State(Struct):
    """What a transition decides from: a Session, one of its turns, and that turn's pending nudges."""

    now: datetime
    session: Session
    turn: Turn | None = None
    nudges: list[Nudge] = field(default_factory=list)
