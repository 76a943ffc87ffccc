"""Which provider key pays for a turn: chosen at admission, fetched by the worker."""

from cryptography.fernet import InvalidToken
from msgspec import Struct, json

from models import catalog
from models.access import crypto, provider_keys
from models.access.provider_keys import StoredKey
from models.codec import dumps
from models.domain.sessions import DEFAULT_TENANT
from models.domain.turns import KeySource, Turn
from models.errors import invalid
from models.settings import provider_settings, variable
from models.storage.database import Database

KEYLESS = ("echo", "local")
PATH = "/provider_credentials"


class Selection(Struct, frozen=True):
    """The source that a request names for its provider key."""

    provider: str
    source: KeySource
    api_key: str | None = None


class Secrets(Struct, omit_defaults=True):
    """What a request entrusts to one turn. Encrypted in its row, and erased when it ends."""

    api_key: str | None = None
    mcp_headers: dict[str, dict[str, str]] = {}

    def seal(self) -> str | None:
        return crypto.encrypt(dumps(self)) if self.api_key or self.mcp_headers else None


def unseal(turn: Turn) -> Secrets:
    return json.decode(crypto.decrypt(turn.secrets), type=Secrets) if turn.secrets else Secrets()


def platform_key(provider: str) -> str | None:
    if key := getattr(provider_settings(), f"{provider}_api_key", None):
        return str(key.get_secret_value())
    return "none" if provider in KEYLESS else None


def platform_providers() -> list[str]:
    return [provider for provider in catalog.installed() if platform_key(provider)]


def choose(
    provider: str, tenant_key: str, selection: Selection | None, stored: list[StoredKey]
) -> tuple[KeySource, StoredKey | None]:
    if selection and selection.provider != provider:
        raise invalid(f"{PATH}/0/provider", "must be the provider of spec.model")
    by_tenant = {key.tenant_key: key for key in stored}
    default_source = "app_byok" if DEFAULT_TENANT in by_tenant else "platform"
    source = selection.source if selection else default_source
    if source == "caller_ephemeral":
        return "caller_ephemeral", None
    if source == "platform":
        if not platform_key(provider):
            remedy = f"set {variable(f'{provider}_api_key')}, run `turnkeep provider-keys set`, or send one"
            raise invalid("/spec/model/provider", f"is {provider}, for which there is no key: {remedy}")
        return "platform", None
    if source == "app_byok" and DEFAULT_TENANT in by_tenant:
        return "app_byok", by_tenant[DEFAULT_TENANT]
    if source == "tenant_byok" and tenant_key != DEFAULT_TENANT and tenant_key in by_tenant:
        return "tenant_byok", by_tenant[tenant_key]
    raise invalid(f"{PATH}/0/source", f"has no stored {provider} key: run `turnkeep provider-keys set`")


def api_key(db: Database, turn: Turn) -> str | None:
    """The key that the turn is bound to, unless it has since been revoked or cannot be decrypted."""
    try:
        supplied = unseal(turn).api_key
        if turn.key_version_id:
            return provider_keys.secret_of(db, turn.key_version_id)
    except InvalidToken:
        return None
    return platform_key(turn.provider) if turn.key_source == "platform" else supplied
