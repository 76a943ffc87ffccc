"""Client tokens; and, with an Admin key, API keys, provider keys, the signing key and deliveries."""

from typing import Unpack

from turnkeep_client import params
from turnkeep_client.business import ClientToken, CreatedKey, Delivery, Key, Profile, ProviderKey, SigningKey
from turnkeep_client.operations.invocations import DEFAULT_AGENT, or_new_key
from turnkeep_client.paging import AsyncListing, Page
from turnkeep_client.transport import Transport, given, path


class KeyOperations:
    _transport: Transport

    async def create_client_token(
        self, user_key: str, spec: params.Spec, **options: Unpack[params.TokenOptions]
    ) -> ClientToken:
        """For that user's browser, to chat with this spec."""
        body = {"agent_key": DEFAULT_AGENT, **given(options), "user_key": user_key, "spec": spec}
        return await self._transport.post(ClientToken, "client-tokens", body)

    async def create_key(
        self, profile: Profile = "runtime", *, idempotency_key: str | None = None, **options: Unpack[params.KeyOptions]
    ) -> CreatedKey:
        """Without an `idempotency_key`, a key whose reply was lost is revoked and another made."""
        while True:
            body = {"profile": profile, "idempotency_key": or_new_key(idempotency_key), **options}
            made = await self._transport.post(CreatedKey, "keys", body)
            if made.key or idempotency_key:
                return made
            await self.revoke_key(made.id)

    def list_keys(self, *, tenant_key: str | None = None, page_size: int | None = None) -> AsyncListing[Key]:
        """Newest first."""
        return AsyncListing(self._transport, Page[Key], "keys", page_size, tenant_key=tenant_key)

    async def revoke_key(self, key_id: str) -> None:
        await self._transport.send("DELETE", path("keys", key_id))

    async def set_provider_key(
        self, provider: str, api_key: str, *, tenant_key: str | None = None, workspace_id: str | None = None
    ) -> ProviderKey:
        """The App's or a tenant's. A tenant's turns use its key from then on."""
        route, body = path("provider-keys", provider), given({"api_key": api_key, "workspace_id": workspace_id})
        response = await self._transport.send("PUT", route, body, query={"tenant_key": tenant_key})
        return ProviderKey.model_validate_json(response.content)

    def list_provider_keys(
        self, *, tenant_key: str | None = None, page_size: int | None = None
    ) -> AsyncListing[ProviderKey]:
        return AsyncListing(self._transport, Page[ProviderKey], "provider-keys", page_size, tenant_key=tenant_key)

    async def revoke_provider_key(self, provider: str, *, tenant_key: str | None = None) -> None:
        await self._transport.send("DELETE", path("provider-keys", provider), query={"tenant_key": tenant_key})

    async def create_signing_key(self, *, idempotency_key: str | None = None) -> SigningKey:
        """It replaces the App's last one."""
        return await self._transport.post(SigningKey, "signing-keys", {"idempotency_key": or_new_key(idempotency_key)})

    def list_deliveries(self, *, page_size: int | None = None) -> AsyncListing[Delivery]:
        """Those that failed or are being retried, newest first."""
        return AsyncListing(self._transport, Page[Delivery], "deliveries", page_size)

    async def retry_delivery(self, delivery_id: str, *, idempotency_key: str | None = None) -> None:
        body = {"idempotency_key": or_new_key(idempotency_key)}
        await self._transport.send("POST", path("deliveries", delivery_id, "retry"), body)
