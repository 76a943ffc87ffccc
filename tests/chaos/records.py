"""What a run leaves for the checker: what the clients were told, beside what the API says once all is quiet."""

from collections import Counter
from datetime import datetime

from msgspec import Struct, field

from tests.chaos.plans import Plan
from tests.support.api import ENDED


class Stream(Struct):
    """One listener's view, over all of its connections."""

    messages: list[dict] = []
    changes: list[dict] = []  # only on a Session's stream
    result: dict | None = None  # only on an Invocation's
    connections: int = 0


class Turn(Struct):
    plan: Plan

    # What the client and the receiver were told.
    acks: list[dict] = []
    statuses: list[str] = []
    accepted_results: dict[str, str] = {}  # by tool call
    accepted_nudges: dict[str, str] = {}  # by pending input
    decisions: dict[str, bool] = {}  # by tool call, from before they were sent
    early_callbacks: list[str] = []  # that had come before their decision was sent
    leases: list[tuple[str, int]] = []  # each a call and its attempt
    stream: Stream = field(default_factory=Stream)
    session_stream: Stream | None = None
    callbacks: list[dict] = []
    notifications: list[dict] = []
    replaces: str | None = None
    firing: dict | None = None  # its schedule's outcome
    preview: str = ""  # that stood when the result came
    surprise: str | None = None  # why the client gave up

    # What was read afterwards.
    invocations: list[dict] = []  # all that were made for its idempotency key
    descendants: list[dict] = []  # their results
    messages: list[dict] = []
    changes: list[dict] = []
    replacements: list[dict] = []  # the changes that say so, which are not among the others
    nudges: list[dict] = []
    model_calls: list[dict] = []
    mcp_runs: dict[str, int] = {}  # by the call's tag
    ledger: list[dict] = []
    logged: Counter[str] = field(default_factory=Counter)  # the workers' log events about it

    @property
    def id(self):
        return self.acks[0]["invocation_id"]

    @property
    def status(self):
        return self.invocations[0]["status"]

    @property
    def ending(self):
        invocation = self.invocations[0]
        reason = invocation["stop_reason"] or (invocation["error"] or {}).get("code")
        return f"{self.status}/{reason}" if reason else self.status

    @property
    def is_finished(self):
        return self.ending == "completed/end_turn"

    @property
    def told_endings(self):
        return {status for status in self.statuses if status in ENDED}

    def said_by(self, role):
        return [message for message in self.messages if message["role"] == role]

    def blocks(self, kind):
        return [block for message in self.messages for block in message["content"] if block["type"] == kind]


class Session(Struct):
    key: str
    turns: list[Turn] = []  # the last is begun after the faults have ended
    messages: list[dict] = []
    changes: list[dict] = []


class Ticker(Struct):
    """A schedule for every minute of the run."""

    key: str
    first_at: datetime
    paused_at: datetime | None = None  # no later than this
    fired_at: list[datetime] = []  # by its turns


class Erasure(Struct):
    mark: str  # which is in all that its conversation stored
    how: str
    left_in: list[str] = []  # tables


class Run(Struct):
    billed_to_no_turn: list[dict] = []
    erasures: list[Erasure] = []
    tickers: list[Ticker] = []
    sessions: list[Session] = []
    faults: Counter[str] = field(default_factory=Counter)
    unknown_outcomes: int = 0
    server_errors: list[str] = []
    unrecovered: list[str] = []  # services that exited, or did no work after the faults
    tracebacks: list[str] = []

    @property
    def turns(self):
        return [turn for session in self.sessions for turn in session.turns]


def text(message):
    return "".join(block.get("text", "") for block in message["content"])
