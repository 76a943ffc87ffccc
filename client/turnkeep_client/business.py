"""Keys, tenants, erasures and the ledger, as the API returns them."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from turnkeep_client.resources import Failure, Json, Resource, Tokens

Profile = Literal["runtime", "viewer", "admin"]
Period = Literal["day", "month"]
Dimension = Literal["tenant_key", "user_key", "agent_key", "model", "credential_source", "day"]


class Key(Resource):
    id: str
    app: str
    name: str | None
    profile: Profile
    tenant_key: str | None
    session_id: str | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class CreatedKey(Key):
    key: str | None
    """None in a replay, since it is shown once."""


class ClientToken(Resource):
    token: str
    expires_at: datetime


class ProviderKey(Resource):
    id: str
    app: str
    provider: str
    tenant_key: str | None
    workspace_id: str | None
    created_at: datetime


class SigningKey(Resource):
    id: str
    version: int
    secret: str | None
    """None in a replay, if there has been another since."""


class Delivery(Resource):
    id: str
    app: str
    status: Literal["failed", "retrying"]
    invocation_id: str
    attempts: int
    last_error: str
    created_at: datetime


class SpendCap(Resource):
    usd: Decimal
    period: Period


class Tenant(Resource):
    tenant_key: str
    spend_cap: SpendCap | None
    use_own_keys: bool
    suspended: bool
    spent_usd: Decimal
    """In the cap's period, or this month."""


class Erasure(Resource):
    id: str
    status: Literal["pending", "completed"]
    tenant_key: str | None
    sessions_erased: int
    shared_session_ids: list[str]
    """Others' Sessions that the user wrote in, which are not erased."""
    created_at: datetime
    completed_at: datetime | None


class UsageRecord(Tokens):
    id: str
    occurred_at: datetime
    tenant_key: str | None
    user_key: str | None
    agent_key: str
    session_id: str
    invocation_id: str | None
    purpose: str | None
    credential_source: str | None
    provider: str
    model: str
    web_searches: int
    estimated_cost_usd: Decimal | None
    """None if the model has no price."""
    estimated: bool
    """The call was cut off, so its counts are a guess."""


class UsageTotal(Tokens):
    """What it is not grouped by is None."""

    tenant_key: str | None = None
    user_key: str | None = None
    agent_key: str | None = None
    provider: str | None = None
    model: str | None = None
    credential_source: str | None = None
    day: date | None = None
    calls: int
    unpriced_calls: int
    web_searches: int
    estimated_cost_usd: Decimal


class FiringOutcome(Resource):
    status: Literal["admitted", "skipped", "refused"]
    fired_at: datetime
    invocation_id: str | None
    """The new turn or, if it was skipped, the one that was still live."""
    error: Failure | None


class Schedule(Resource):
    id: str
    schedule_key: str
    tenant_key: str | None
    status: Literal["active", "paused", "finished", "stopped"]
    cron: str | None
    at: datetime | None
    timezone: str
    paused: bool
    request: Json
    key_id: str
    next_at: datetime | None
    last_outcome: FiringOutcome | None
    created_at: datetime
    updated_at: datetime
