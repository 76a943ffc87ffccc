"""A host call as tool workers see it: on offer, or leased to one of them."""

from datetime import datetime

from msgspec import Struct


class Offer(Struct, frozen=True):
    """Names a call that can be claimed, and says who may."""

    id: str
    name: str
    app_id: str
    agent_key: str
    tenant_key: str
    session_id: str
    invocation_id: str


class HostCall(Offer, frozen=True):
    """Its input stays with its turn."""

    max_attempts: int
    is_open: bool = True
    attempt: int = 0  # the number of its leases so far
    claim_key: str | None = None
    lease_seconds: int | None = None
    lease_expires_at: datetime | None = None


class Want(Struct, frozen=True):
    """The calls that a claim asks for and may have. None stands for any."""

    names: tuple[str, ...]
    app_id: str
    agent_key: str
    tenant_key: str | None
    session_id: str | None
    invocation_id: str | None

    def takes(self, offer: Offer) -> bool:
        """Of an offer that has its App, its Agent and one of its names."""
        return (
            self.tenant_key in (None, offer.tenant_key)
            and self.session_id in (None, offer.session_id)
            and self.invocation_id in (None, offer.invocation_id)
        )


class Terms(Struct, frozen=True):
    limit: int = 10
    lease_seconds: int = 30
    idempotency_key: str | None = None
