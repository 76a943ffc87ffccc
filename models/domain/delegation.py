"""A turn's children, which are turns in Sessions of their own."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

MAX_DEPTH, MAX_AGENTS = 3, 64  # of a spec's tree, below its root


class Parent(Struct, frozen=True):
    invocation_id: str
    tool_call_id: str


class Allotment(Struct, frozen=True):
    """What a child's whole subtree may use of what its parent had left, so that siblings need share no counter."""

    descendants: int
    usd: Decimal | None


class WaitingDescendant(Struct, frozen=True):
    """One that needs results or approvals from the host."""

    invocation_id: str
    tool_call_ids: list[str]
    approval_ids: list[str]
    since: Annotated[datetime, Meta(tz=True)]


class Delegation(Struct, kw_only=True):
    """Joins a call to its child. It is due while one of the two has news that the other has not acted on."""

    id: str  # of the call
    session_id: str
    parent_id: str
    child_id: str | None = None  # once it has been started, even if it is then erased
    child_session_id: str | None = None
    news: int = 0  # counts them
    due_at: datetime | None
