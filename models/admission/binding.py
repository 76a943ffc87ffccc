"""Binds each of a turn's models to the key that will pay for it."""

from models import catalog
from models.access import credentials
from models.access.credentials import Selection
from models.access.provider_keys import StoredKey
from models.domain.routes import KeySource, Route
from models.domain.sessions import DEFAULT_TENANT
from models.domain.spec import ModelSelection, Spec
from models.domain.tenants import Tenant
from models.errors import invalid

PATH = "/provider_credentials"
OF_THE_CUSTOMER = ("caller_ephemeral", "tenant_byok")


class Binder:
    def __init__(self, tenant: Tenant, selections: list[Selection], stored: list[StoredKey]) -> None:
        self._tenant, self._selections = tenant, selections
        self._stored = {(key.provider, key.tenant_key): key for key in stored}

    def routes(self, spec: Spec) -> list[Route]:
        """The turn's own, and then those that its descendants would have."""
        for index, selection in enumerate(self._selections):
            if selection.provider not in spec.providers_of_tree:
                raise invalid(f"{PATH}/{index}/provider", "must be the provider of one of the spec's models")
        routes: list[Route] = []
        for path, model in spec.models_of_tree.items():
            routes.append(self._route(path, model, routes[0].key_source if routes else None))
        return routes

    def _route(self, path: str, model: ModelSelection, first_source: KeySource | None) -> Route:
        provider = model.provider
        source, stored_path = self._default_source(provider, first_source), path
        for index, selection in enumerate(self._selections):
            if selection.provider == provider:
                source, stored_path = selection.source, f"{PATH}/{index}/source"
        if source is None:
            remedy = f"send a key for {provider} too, or name its source in provider_credentials"
            raise invalid(f"{path}/provider", f"would change who pays: {remedy}")
        if source == "platform" and not credentials.platform_key(provider):
            remedy = f"set {catalog.installed()[provider].api_key_env}, run `turnkeep provider-keys set`, or send one"
            raise invalid(f"{path}/provider", f"is {provider}, for which there is no key: {remedy}")
        if source in ("platform", "caller_ephemeral"):
            return Route(provider, model.id, source)
        if not (key := self._stored_key(provider, source)):
            raise invalid(stored_path, f"has no stored {provider} key: run `turnkeep provider-keys set`")
        return Route(provider, model.id, source, key.key_id, key.id)

    def _default_source(self, provider: str, first_source: KeySource | None) -> KeySource | None:
        """A turn that a customer pays for falls back, and delegates, only to other keys of theirs."""
        is_theirs = first_source in OF_THE_CUSTOMER
        if (is_theirs or self._tenant.use_own_keys) and self._stored_key(provider, "tenant_byok"):
            return "tenant_byok"
        if is_theirs:
            return None
        return "app_byok" if self._stored_key(provider, "app_byok") else "platform"

    def _stored_key(self, provider: str, source: KeySource) -> StoredKey | None:
        if source == "app_byok":
            return self._stored.get((provider, DEFAULT_TENANT))
        tenant_key = self._tenant.tenant_key
        return self._stored.get((provider, tenant_key)) if tenant_key != DEFAULT_TENANT else None
