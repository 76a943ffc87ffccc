"""Provider keys that an App or a tenant has stored. Each new secret is a new version of the same key."""

from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from models import catalog
from models.access import crypto, tenants
from models.codec import Json
from models.domain.routes import Key
from models.domain.views import Timestamp
from models.errors import Refusal, not_found
from models.ids import new_id
from models.storage.database import Database
from models.storage.queries import NOW, Place, Prepared, Query, page_of, text
from models.storage.tables import IS_LIVE, apps, invocations, provider_keys

IS_CURRENT = provider_keys.c.replaced_at.is_(None)


class StoredKey(Struct):
    id: str
    key_id: str
    tenant_key: str
    provider: str
    secret: str
    workspace_id: str | None


class ListedProviderKey(Struct):
    id: str
    app: str
    provider: str
    tenant_key: str | None
    created_at: Timestamp
    workspace_id: str | None


_VERSION = Prepared(sa.select(provider_keys).where(provider_keys.c.id == text("id")), StoredKey)


def _named(app: str, provider: str, tenant_key: str) -> sa.ColumnElement[bool]:
    row = provider_keys.c
    return (row.app_id == app) & (row.provider == provider) & (row.tenant_key == tenant_key)


def store(db: Database, app_id: str, provider: str, tenant_key: str, key: Key, use_own_keys: bool | None = None) -> str:
    if provider not in (known := sorted({*catalog.installed(), "local"} - {"echo"})):
        raise Refusal("invalid_request", f"The provider must be one of {', '.join(known)}.", parameter="provider")
    replace = provider_keys.update().where(_named(app_id, provider, tenant_key), IS_CURRENT).values(replaced_at=NOW)
    with db.transaction():
        if tenant_key:
            tenants.update(db, app_id, tenant_key, **({} if use_own_keys is None else {"use_own_keys": use_own_keys}))
        replaced = db.first(Query(replace.returning(provider_keys), StoredKey))
        key_id = replaced.key_id if replaced else new_id("pcrd")
        row = {"id": new_id("pcvr"), "key_id": key_id, "app_id": app_id, "tenant_key": tenant_key}
        sealed = {"secret": crypto.encrypt(key.secret), "workspace_id": key.workspace_id}
        db.execute(provider_keys.insert().values(**row, **sealed, provider=provider))
    return key_id


def key_of(db: Database, version_id: str) -> Key | None:
    version = db.first(_VERSION, id=version_id)
    return Key(crypto.decrypt(version.secret), version.workspace_id) if version else None


def listing(
    db: Database, filters: Json, after: Place | None = None, limit: int | None = None
) -> list[ListedProviderKey]:
    row = provider_keys.c
    current = sa.select(row.key_id.label("id"), *row["app_id", "provider", "tenant_key", "created_at", "workspace_id"])
    keys: Any = current.filter_by(**filters).where(IS_CURRENT).subquery()
    shown = keys.c["id", "provider", "created_at", "workspace_id"]
    tenant_key = sa.func.nullif(keys.c.tenant_key, "").label("tenant_key")
    query = sa.select(*shown, tenant_key, apps.c.name.label("app")).join(apps, apps.c.id == keys.c.app_id)
    return db.all(Query(page_of(query, keys, after, limit), ListedProviderKey))


def revoke(db: Database, app_id: str, provider: str, tenant_key: str) -> None:
    if not db.execute(provider_keys.delete().where(_named(app_id, provider, tenant_key))):
        raise not_found("provider key")


def erase_replaced(db: Database) -> None:
    """A replaced version stays for as long as a live turn is bound to it, or may be about to be."""
    as_fallback = sa.func.strpos(sa.cast(invocations.c.fallbacks, sa.Text), provider_keys.c.id) > 0
    is_bound = (invocations.c.key_version_id == provider_keys.c.id) | as_fallback
    bound = sa.exists().where(IS_LIVE, invocations.c.app_id == provider_keys.c.app_id, is_bound)
    db.execute(provider_keys.delete().where(provider_keys.c.replaced_at < NOW - sa.text("interval '1 min'"), ~bound))
