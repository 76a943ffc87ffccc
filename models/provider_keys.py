"""Provider keys that an App or a tenant has stored. Each new secret is a new version of the same key."""

import sqlalchemy as sa
from msgspec import Struct

from models import crypto, db
from models.codec import Json
from models.errors import not_found
from models.ids import new_id
from models.keys import app_id
from models.tables import IS_LIVE, apps, invocations, provider_keys

IS_CURRENT = provider_keys.c.replaced_at.is_(None)


class StoredKey(Struct):
    id: str
    key_id: str
    tenant_key: str
    secret: str


_VERSION = db.Prepared(sa.select(provider_keys).where(provider_keys.c.id == db.text("id")), StoredKey)


def _named(app: str, provider: str, tenant_key: str) -> sa.ColumnElement[bool]:
    row = provider_keys.c
    return (row.app_id == app) & (row.provider == provider) & (row.tenant_key == tenant_key)


def store(app: str, provider: str, tenant_key: str, secret: str) -> str:
    owner = app_id(app)
    replace = provider_keys.update().where(_named(owner, provider, tenant_key), IS_CURRENT).values(replaced_at=db.NOW)
    with db.transaction():
        replaced = db.Query(replace.returning(provider_keys), StoredKey).first()
        key_id = replaced.key_id if replaced else new_id("pcrd")
        row = {"id": new_id("pcvr"), "key_id": key_id, "app_id": owner, "tenant_key": tenant_key}
        db.execute(provider_keys.insert().values(**row, provider=provider, secret=crypto.encrypt(secret)))
    return key_id


def secret_of(version_id: str) -> str | None:
    version = _VERSION.first(id=version_id)
    return crypto.decrypt(version.secret) if version else None


def listing(app: str | None) -> list[Json]:
    shown = provider_keys.c["provider", "tenant_key", "created_at"]
    query = sa.select(provider_keys.c.key_id.label("id"), apps.c.name.label("app"), *shown).join(apps).where(IS_CURRENT)
    return db.Query(query.where(apps.c.id == app_id(app)) if app else query, Json).all()


def revoke(app: str, provider: str, tenant_key: str) -> None:
    if not db.execute(provider_keys.delete().where(_named(app_id(app), provider, tenant_key))):
        raise not_found("provider key")


def erase_replaced() -> None:
    """A replaced version stays for as long as a live turn is bound to it, or may be about to be."""
    bound = sa.exists().where(IS_LIVE, invocations.c.key_version_id == provider_keys.c.id)
    db.execute(provider_keys.delete().where(provider_keys.c.replaced_at < db.NOW - sa.text("interval '1 min'"), ~bound))
