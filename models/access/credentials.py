"""Which provider key pays for a turn: where each kind is kept, and how a worker gets it."""

from msgspec import Struct, json

from models import catalog
from models.access import crypto, provider_keys
from models.codec import dumps
from models.domain.routes import Key, KeySource, Route
from models.domain.turns import Turn
from models.settings import provider_settings
from models.storage.database import Database


class Selection(Struct, frozen=True):
    """The source that a request names for one provider's key."""

    provider: str
    source: KeySource
    key: Key | None = None


class Secrets(Struct, omit_defaults=True):
    """What a request entrusts to one turn. Encrypted in its row, and erased when it ends."""

    keys: dict[str, Key] = {}  # by provider
    mcp_headers: dict[str, dict[str, str]] = {}
    api_key: str | None = None  # how 0.1.0 stored the only key

    def seal(self) -> str | None:
        return crypto.encrypt(dumps(self)) if self.keys or self.mcp_headers else None


def unseal(turn: Turn) -> Secrets:
    secrets = json.decode(crypto.decrypt(turn.secrets), type=Secrets) if turn.secrets else Secrets()
    if secrets.api_key:
        secrets.keys[turn.provider] = Key(secrets.api_key)
    return secrets


def platform_key(name: str) -> Key | None:
    provider = catalog.installed().get(name)
    if not provider or (provider.api_key_env and not provider.api_key):
        return None
    return Key(provider.api_key, provider_settings().anthropic_workspace_id if name == "anthropic" else None)


def platform_providers() -> list[str]:
    return [provider for provider in catalog.installed() if platform_key(provider)]


def key_of(db: Database, turn: Turn, route: Route) -> Key | None:
    """The key that the route is bound to, unless it has since been revoked. Raises InvalidToken."""
    supplied = unseal(turn).keys
    if route.key_version_id:
        return provider_keys.key_of(db, route.key_version_id)
    return platform_key(route.provider) if route.key_source == "platform" else supplied.get(route.provider)
