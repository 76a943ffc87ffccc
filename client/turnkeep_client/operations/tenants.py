"""Tenants: their settings, their spend, their export and their erasure."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Unpack

import httpx2

from turnkeep_client import params
from turnkeep_client.business import Dimension, Erasure, Tenant, UsageRecord, UsageTotal
from turnkeep_client.errors import Unreachable
from turnkeep_client.operations.invocations import or_new_key
from turnkeep_client.paging import AsyncListing, Page
from turnkeep_client.transport import JSON_LINES, Transport, path


class TenantOperations:
    _transport: Transport

    def list_tenants(self, *, page_size: int | None = None) -> AsyncListing[Tenant]:
        """By key."""
        return AsyncListing(self._transport, Page[Tenant], "tenants", page_size)

    async def get_tenant(self, tenant_key: str) -> Tenant:
        return await self._transport.get(Tenant, path("tenants", *tenant_key.split("/")))

    async def update_tenant(self, tenant_key: str, **settings: Unpack[params.TenantSettings]) -> Tenant:
        """Makes it if need be. What is not named stays, and `spend_cap=None` lifts the cap. It needs an Admin key."""
        response = await self._transport.send("PATCH", path("tenants", *tenant_key.split("/")), settings)
        return Tenant.model_validate_json(response.content)

    def list_usage_records(self, **filters: Unpack[params.LedgerFilters]) -> AsyncListing[UsageRecord]:
        """The ledger, oldest first. A page's `next_cursor` is never None: keep it, and poll with it."""
        return AsyncListing(self._transport, Page[UsageRecord], "usage/records", **filters)

    async def get_usage_summary(
        self, group_by: Dimension | Sequence[Dimension] = (), **filters: Unpack[params.LedgerFilters]
    ) -> list[UsageTotal]:
        """One total for each group, or one for all."""
        totals = AsyncListing(self._transport, Page[UsageTotal], "usage/summary", group_by=group_by, **filters)
        return [total async for total in totals]

    async def export_sessions(self, **whose: Unpack[params.Owner]) -> AsyncGenerator[bytes, None]:
        """The lines of a JSON Lines file, for `import_export`. Raises if it is cut short."""
        response, line = await self._transport.send("GET", "export", query=_all_named(whose), accept=JSON_LINES), ""
        with suppress(httpx2.RequestError):
            async with aclosing(self._transport.io.lines(response)) as lines:
                async for line in lines:
                    yield f"{line}\n".encode()
        if not line.startswith('{"type":"end"'):
            raise Unreachable("The export was cut short. Ask for it again.")

    async def create_erasure(self, *, idempotency_key: str | None = None, **whose: Unpack[params.Owner]) -> Erasure:
        """Begins to erase a tenant, or one of its users. It needs an Admin key."""
        body = {"idempotency_key": or_new_key(idempotency_key), **_all_named(whose)}
        return await self._transport.post(Erasure, "erasures", body)

    async def get_erasure(self, erasure_id: str) -> Erasure:
        return await self._transport.get(Erasure, path("erasures", erasure_id))


def _all_named(whose: params.Owner) -> params.Owner:
    """A lookup that found nobody must not export or erase everybody."""
    for name in (name for name, value in whose.items() if value is None):
        raise ValueError(f"`{name}` is None. Leave it out to mean all.")
    return whose
