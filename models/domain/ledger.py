"""The ledger: one entry for each model call that was paid for. It holds no content, and outlives its Session."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from models.domain.routes import KeySource
from models.domain.tries import Purpose

BYTES_A_TOKEN, TOKENS_A_MEDIUM = 4, 1600  # where no provider has counted


class Entry(Struct, kw_only=True):
    id: str
    occurred_at: datetime
    app_id: str
    tenant_key: str
    user_key: str | None
    agent_key: str
    session_id: str
    invocation_id: str | None  # it and the next two may be unknown for a call from before the ledger
    purpose: Purpose | None
    credential_source: KeySource | None
    provider: str
    model: str
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    reasoning_tokens: int
    web_searches: int
    estimated_cost_usd: Decimal | None  # None if the model has no price
    estimated: bool  # the call was cut off, so its counts are ours


class Posted(Entry, kw_only=True):
    position: int
