"""The record of one try of a model call."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from models.codec import Json
from models.domain.usage import Usage

Purpose = Literal["turn", "compaction"]
TryOutcome = Literal["ok", "failed", "cut_off"]


class ProviderFault(Struct, frozen=True):
    """In the provider's own words, less any key."""

    status: int | None
    type: str | None
    message: str
    request_id: str | None


class Recipe(Struct, omit_defaults=True, frozen=True):
    """What it takes, besides the spec and the transcript, to build the request again."""

    through_sequence: int
    summary_through: int = 0
    route: int = 0
    allowance: int | None = None
    searches_done: int = 0
    concessions: Json = {}
    asks_to_call_again: bool = False
    summarized_entries: int = 0


class Record(Struct, omit_defaults=True, kw_only=True):
    attempt: int
    iteration: int
    purpose: Purpose = "turn"
    provider: str
    model: str
    outcome: TryOutcome
    first_token_ms: int | None = None
    duration_ms: int | None = None  # unknown if its worker was lost
    usage: Usage | None = None
    error: ProviderFault | None = None
    recipe: Recipe
    request_checksum: int | None = None


class Try(Struct):
    session_id: str
    invocation_id: str
    started_at: datetime
    record: Record
