"""Where a turn's model calls go, and whose key pays for them."""

from typing import Literal

from msgspec import Struct

KeySource = Literal["caller_ephemeral", "app_byok", "tenant_byok", "platform"]


class Route(Struct, frozen=True, omit_defaults=True):
    provider: str
    model: str
    key_source: KeySource
    key_id: str | None = None
    key_version_id: str | None = None


class Key(Struct, frozen=True, omit_defaults=True):
    """A provider key. An empty one is the operator's, for a provider that needs none or has a credential chain."""

    secret: str
    workspace_id: str | None = None  # for an Anthropic key that can act in several

    def __repr__(self) -> str:
        return "Key(...)"
