"""A turn, which the API calls an Invocation, and what belongs to it."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, Struct

from models.codec import Json
from models.domain.blocks import InputBlock, ToolMode
from models.domain.delegation import Allotment, Parent, WaitingDescendant
from models.domain.routes import KeySource, Route
from models.domain.schedules import Firing
from models.domain.spec import DEFAULT_ATTEMPTS
from models.domain.tools import McpTool
from models.domain.usage import Usage

Status = Literal["queued", "running", "waiting", "completed", "incomplete", "failed", "cancelled"]
# A turn that is in line waits behind its Session's head. To callers it is `queued`.
StoredStatus = Literal[Status, "in_line"]
StopReason = Literal["end_turn", "interrupted", "max_iterations", "deadline", "max_output_tokens", "max_estimated_cost"]
NudgeStatus = Literal["pending", "drained", "expired", "cancelled"]
FailureCode = Literal[
    "deadline_exceeded",
    "budget_exceeded",
    "credential_unavailable",
    "context_window_exceeded",
    "input_media_rejected",
    "provider_error",
    "mcp_discovery_failed",
    "structured_output_unsatisfied",
    "internal",
]
TurnEvent = Literal["invocation.settled", "invocation.waiting"]

LIVE = ("in_line", "queued", "running", "waiting")
WORKER_MODES = ("builtin", "mcp")
NO_MODEL = "none"  # the provider and model of a turn that holds imported messages


class Limits(Struct, omit_defaults=True, frozen=True):
    total_timeout_seconds: int
    active_timeout_seconds: int
    waiting_timeout_seconds: int | None
    max_iterations: int
    max_output_tokens: int | None = None
    max_estimated_cost_usd: Decimal | None = None


class Failure(Struct, omit_defaults=True, frozen=True):
    code: FailureCode
    message: str
    details: Json = {}


class Notify(Struct, frozen=True):
    url: str
    events: list[TurnEvent]


class OutputProvenance(Struct, frozen=True):
    source: Literal["tool_call"]
    tool_call_id: str
    schema_sha256: str


class Call(Struct, omit_defaults=True, frozen=True):
    """A tool call that has no result yet."""

    id: str
    name: str
    input: Json
    mode: ToolMode
    repeatable: bool = False
    # An approved call that a worker runs becomes open in a commit of that worker's, so a crash cannot repeat it.
    stage: Literal["undecided", "approved", "open"] = "open"
    is_offered: bool = False  # to the host
    max_attempts: int = DEFAULT_ATTEMPTS
    allotment: Allotment | None = None  # of its child
    waiting: tuple[WaitingDescendant, ...] = ()  # its child and those below, as last heard
    news_heard: int = 0


class Decision(Struct, omit_defaults=True, frozen=True):
    tool_call_id: str
    approved: bool
    reason: str | None = None
    decided_by: str | None = None


class Approval(Decision, kw_only=True, frozen=True):
    """A decision, on record."""

    name: str  # of the tool
    key_id: str
    decided_at: Annotated[datetime, Meta(tz=True)]


class Progress(Struct, omit_defaults=True):
    """Where the agent loop stands."""

    since: datetime  # when the present status began
    iteration: int = 0
    active_ms: int = 0
    waited_ms: int = 0
    stalls: int = 0  # workers lost since the last reply
    checkpoint: str | None = None  # names the last commit by a worker, to tell whether it landed
    calls: tuple[Call, ...] = ()
    approvals: tuple[Approval, ...] = ()
    interrupted: bool = False
    reviewed: bool = False
    has_passing_blocks: bool = False  # blocks that only this turn sends to the model
    searches: int = 0
    notifications: int = 0
    route: int = 0  # the index of the one in use
    answered_by: int = 0  # and of the one that last replied
    served_model: str | None = None
    usage_bucket: str | None = None
    output: Json | None = None
    output_provenance: OutputProvenance | None = None
    output_fault: str = "missing"
    traceparent: str | None = None
    mcp_sessions: str | None = None  # encrypted, since a session ID can stand in for a credential
    queued_input: list[InputBlock] | None = None  # until it joins the transcript
    browser_tools: frozenset[str] = frozenset()  # which no claim is given
    descendants_left: int = 0
    delegated_usd: Decimal | None = None  # spent by the subtrees that it no longer waits for
    key_sources: dict[str, KeySource] = {}  # for its descendants, by provider


class Turn(Struct, kw_only=True):
    """An Invocation."""

    id: str
    session_id: str
    app_id: str
    tenant_key: str
    user_key: str | None  # its Session's
    guest_key: str | None = None  # the user that it named, if that is another; empty once they are erased
    agent_id: str
    agent_key: str
    idempotency_key: str
    fingerprint: dict[str, str]
    spec_id: str
    provider: str
    model: str
    limits: Limits
    metadata: dict[str, str] | None = None
    notify: Notify | None = None
    parent: Parent | None = None
    schedule: Firing | None = None
    key_source: KeySource
    key_id: str | None = None
    key_version_id: str | None = None
    fallbacks: list[Route] | None = None
    secrets: str | None = None
    status: StoredStatus = "queued"
    stop_reason: StopReason | None = None
    error: Failure | None = None
    usage: Usage | None = None
    attempt: int = 0
    first_sequence: int = 0  # a turn's messages are consecutive
    last_sequence: int = 0
    progress: Progress
    must_hang_up: bool = False
    replaced_by: str | None = None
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

    @property
    def shown_status(self) -> Status:
        return "queued" if self.status == "in_line" else self.status

    @property
    def speaker(self) -> str | None:
        return self.user_key if self.guest_key is None else self.guest_key or None

    @property
    def has_begun(self) -> bool:
        return self.progress.queued_input is None

    @property
    def routes(self) -> list[Route]:
        first = Route(self.provider, self.model, self.key_source, self.key_id, self.key_version_id)
        return [first, *(self.fallbacks or ())]

    @property
    def route(self) -> Route:
        return self.routes[self.progress.route]

    @property
    def can_fall_back(self) -> bool:
        return self.progress.route < len(self.fallbacks or ())

    @property
    def host_calls(self) -> list[Call]:
        return [call for call in self.progress.calls if call.mode == "host" and call.stage == "open"]

    @property
    def undecided_calls(self) -> list[Call]:
        return [call for call in self.progress.calls if call.stage == "undecided"]

    @property
    def worker_calls(self) -> list[Call]:
        """The open calls that the worker itself runs."""
        return [call for call in self.progress.calls if call.mode in WORKER_MODES and call.stage == "open"]

    @property
    def agent_calls(self) -> list[Call]:
        return [call for call in self.progress.calls if call.mode == "agent" and call.stage == "open"]

    @property
    def waiting_descendants(self) -> list[WaitingDescendant]:
        return [one for call in self.progress.calls for one in call.waiting] if self.status == "waiting" else []

    @property
    def cost_of_tree(self) -> Decimal:
        return (self.progress.delegated_usd or Decimal(0)) + (self.usage.cost if self.usage else 0)

    def open_call(self, call_id: str) -> Call | None:
        return next((call for call in self.progress.calls if call.id == call_id), None)


class Nudge(Struct):
    """Input staged for a live turn."""

    id: str
    session_id: str
    invocation_id: str
    idempotency_key: str | None
    content: str | list[Json]  # as it was sent
    created_at: datetime
    status: NudgeStatus = "pending"
    message_sequence: int | None = None
    settled_at: datetime | None = None


class Discovery(Struct):
    """The MCP tools of one turn."""

    invocation_id: str
    session_id: str
    tools: list[McpTool]
