"""A tenant's settings, and the erasure of a tenant or one of its users."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from models.errors import Refusal


class SpendCap(Struct, frozen=True):
    usd: Decimal
    period: Literal["day", "month"]  # in UTC


class Tenant(Struct):
    """One that has no row has the defaults."""

    tenant_key: str
    spend_cap: SpendCap | None = None
    use_own_keys: bool = False
    suspended: bool = False


class Standing(Tenant, kw_only=True):
    spent_usd: Decimal  # in the cap's period, or this month

    def is_at_cap(self, unrecorded: Decimal = Decimal(0)) -> bool:
        return bool(self.spend_cap and self.spent_usd + unrecorded >= self.spend_cap.usd)


class Guest(Struct):
    """A user who has written in a Session that they did not open."""

    session_id: str
    app_id: str
    tenant_key: str
    user_key: str


class Erasure(Struct):
    id: str
    app_id: str
    tenant_key: str
    user_key: str | None  # None for the whole tenant, and once it has completed
    sessions_erased: int
    shared_session_ids: list[str]
    created_at: datetime
    completed_at: datetime | None


def being_erased() -> Refusal:
    message = "This tenant or user is being erased. Try again once that has completed."
    return Refusal("forbidden", message, reason="erasure_in_progress")
