"""A Session, and its transcript."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from models.domain.blocks import Block, InputBlock
from models.domain.spec import ModelSelection
from models.domain.turns import Status
from models.domain.usage import Usage

Role = Literal["user", "assistant", "tool"]
Phase = Literal["commentary", "final_answer"]


DEFAULT_TENANT = ""


class Position(NamedTuple):
    """A point in a Session. Neither number has gaps, and neither ever falls."""

    sequence: int
    revision: int

    @property
    def steps(self) -> int:
        """Orders the points that one Session has passed through."""
        return self.sequence + self.revision


class Agent(Struct):
    id: str
    app_id: str
    agent_key: str
    created_at: datetime


class Compaction(Struct, frozen=True):
    trigger_tokens: int
    model: ModelSelection


class Origin(Struct, frozen=True):
    """Where a fork was made from. That Session may since have been erased."""

    session_id: str
    through_sequence: int


START = Position(0, 0)


class Session(Struct, kw_only=True):
    id: str
    app_id: str
    tenant_key: str
    agent_id: str | None = None
    session_key: str | None = None
    chat_id: str | None = None  # by which its user's browser reaches it
    user_key: str | None = None
    compaction: Compaction | None = None
    ttl_seconds: int | None = None
    metadata: dict[str, str] | None = None
    usage: Usage | None = None
    forked_from: Origin | None = None
    line: list[str] | None = None  # the turns that wait behind its head, in order
    version: int = 0  # guards every commit
    sequence: int = 0  # of the last message
    revision: int = 0  # of the last status change
    accepted_sequence: int = 0  # the last message that a provider is known to take
    epoch: int = 0  # grows when earlier messages stop looking the same to the model
    expires_at: datetime | None = None
    created_at: datetime
    updated_at: datetime

    @property
    def position(self) -> Position:
        return Position(self.sequence, self.revision)


class Chat(Struct):
    chat_id: str
    agent_id: str
    tenant_key: str
    user_key: str
    session_id: str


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
    replaced_at: int | None = None  # the sequence at which the turn that replaced its turn begins


class Transition(Struct):
    """A turn's change of status, or its replacement."""

    session_id: str
    revision: int
    invocation_id: str
    status: Status
    through_sequence: int
    occurred_at: datetime
    replaced_by: str | None = None


class Fork(Struct):
    """The request that made a fork, so that it makes no other."""

    source_id: str
    idempotency_key: str
    session_id: str
    fingerprint: dict[str, str]


class Summary(Struct):
    """Stands, for the model, for a Session's messages up to a sequence."""

    session_id: str
    through_sequence: int
    content: list[InputBlock]
