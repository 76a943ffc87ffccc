"""Valid requests, taken apart: what is snapshotted, what is secret, and what a replay must repeat."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, to_builtins

from models.access.credentials import Secrets, Selection
from models.admission.replays import fingerprint_of
from models.codec import Json
from models.domain.blocks import InputBlock
from models.domain.delegation import Allotment, Parent
from models.domain.schedules import Firing
from models.domain.spec import CallbackTool, ModelSelection, Spec
from models.domain.turns import Notify, Turn
from models.domain.views import Retention
from models.rules.importing import Given

IfActive = Literal["reject", "supersede", "interrupt", "queue"]


class CompactionRequest(Struct, frozen=True):
    trigger_tokens: int | Literal["auto"]
    model: ModelSelection | None = None


class SessionOptions(Struct, frozen=True):
    compaction: CompactionRequest | None = None
    retention: Retention | None = None
    metadata: dict[str, str] | None = None


class SessionRequest(Struct, kw_only=True):
    agent_key: str | None = None
    tenant_key: str | None = None
    user_key: str | None = None
    session_key: str | None = None
    chat_id: str | None = None
    session_options: SessionOptions = SessionOptions()


class TurnRequest(SessionRequest, kw_only=True):
    """A schedule stores one, so its members are part of what later releases must read."""

    agent_key: str
    idempotency_key: str = ""  # a schedule's has none until it fires
    session_id: str | None = None
    replaces: str | None = None
    if_active: IfActive = "reject"
    content: list[InputBlock]  # empty to repeat that of the turn which it replaces
    media: dict[str, str]  # as base64, by digest
    spec: Spec
    spec_as_sent: Json  # less its secrets
    mcp_headers: dict[str, dict[str, str]] = {}  # by server; a descendant's, as `tool/tool/server`
    metadata: dict[str, str] | None = None
    notify: Notify | None = None
    credentials: list[Selection] = []
    traceparent: str | None = None
    browser_tools: frozenset[str] = frozenset()

    @property
    def secrets(self) -> Secrets:
        return Secrets({one.provider: one.key for one in self.credentials if one.key}, self.mcp_headers)

    @property
    def fingerprint(self) -> dict[str, str]:
        """A digest of each member that is material to idempotency, by its JSON pointer."""
        material = {
            "/session_id": self.session_id,
            "/session_key": self.session_key,
            "/replaces": self.replaces,
            "/input": to_builtins(self.content),
            "/spec": self.spec_as_sent,
            "/metadata": self.metadata,
            "/notify": to_builtins(self.notify),
            "/if_active": None if self.if_active == "reject" else self.if_active,
        }
        return fingerprint_of(material)

    @property
    def signed_path(self) -> str | None:
        """The first member that calls for a signed delivery."""
        for place, spec in self.spec.tree():
            for index, tool in enumerate(spec.tools):
                if isinstance(tool, CallbackTool):
                    return f"{place}/spec/tools/{index}/callback"
        return "/notify" if self.notify else None


class Occasion(Struct):
    """Why the runtime itself admits a turn."""

    record: Callable[[Turn], None]  # in the admission's transaction. It raises Overtaken if the turn is not to be.
    parent: Parent | None = None
    allotment: Allotment | None = None
    firing: Firing | None = None


class ImportRequest(Struct):
    idempotency_key: str
    messages: list[Given]  # with the caller's own IDs for tool calls
    media: dict[str, str]
    replaces: str | None = None
    media_characters: int = 0  # as they were sent, with each repeat


class ForkRequest(Struct):
    idempotency_key: str
    through_sequence: int | None = None
    session_key: str | None = None
