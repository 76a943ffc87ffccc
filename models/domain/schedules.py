"""A request that is admitted at set times."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from models.codec import Json
from models.domain.timing import Timing
from models.errors import ErrorCode


class Firing(Struct, frozen=True):
    key: str  # of its schedule
    fired_at: Annotated[datetime, Meta(tz=True)]  # when it was due


class FiringRefusal(Struct, frozen=True):
    code: ErrorCode
    message: str
    details: Json


class FiringOutcome(Struct, frozen=True):
    status: Literal["admitted", "skipped", "refused"]
    fired_at: Annotated[datetime, Meta(tz=True)]
    invocation_id: str | None = None  # the new turn, or the one that was still live
    error: FiringRefusal | None = None


class Schedule(Struct, kw_only=True):
    id: str
    app_id: str
    tenant_key: str
    schedule_key: str
    user_key: str | None
    key_id: str  # on whose authority it fires
    timing: Timing
    paused: bool
    request: Json  # as it was sent, less its secrets
    sealed: str  # the whole TurnRequest, encrypted
    next_at: datetime | None
    last_outcome: FiringOutcome | None = None
    last_invocation_id: str | None = None
    version: int = 0  # guards every write
    created_at: datetime
    updated_at: datetime


class WithKey(Schedule, kw_only=True):
    is_key_active: bool
