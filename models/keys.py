"""Apps and their API keys, which are stored only as digests."""

import hashlib
import secrets

import sqlalchemy as sa
from cachetools.func import ttl_cache
from sqlalchemy.dialects.postgresql import insert

from models import db
from models.codec import Json
from models.errors import not_found
from models.ids import new_id
from models.records import Session
from models.scope import Scope
from models.tables import api_keys, apps, sessions

CACHE_SECONDS = 2

_ACTIVE = db.Prepared(
    sa.select(api_keys).where(api_keys.c.digest == db.text("digest"), api_keys.c.revoked_at.is_(None)), Scope
)


def key_digest(key: str) -> str:
    """A key holds 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode()).hexdigest()


@ttl_cache(maxsize=20_000, ttl=CACHE_SECONDS)
def authenticate(digest: str) -> Scope | None:
    return _ACTIVE.first(digest=digest)


def app_id(name: str, *, create: bool = False) -> str:
    if create:
        db.execute(insert(apps).values(id=new_id("app"), name=name).on_conflict_do_nothing())
    app = db.Query(sa.select(apps.c.id).where(apps.c.name == name), db.Id).first()
    if not app:
        raise not_found(f"App {name!r}")
    return app.id


def create(app: str, profile: str = "Runtime", tenant_key: str | None = None, session_id: str | None = None) -> str:
    owner = app_id(app, create=True)
    if session_id:
        visible = Scope("", owner, "Viewer", tenant_key, session_id).rows(sessions)
        if not (session := db.Query(visible, Session).first()):
            raise not_found(f"Session {session_id} of this App")
        tenant_key = session.tenant_key or None
    key = f"tk_{secrets.token_urlsafe(32)}"
    row = {"id": new_id("cred"), "app_id": owner, "digest": key_digest(key), "profile": profile}
    db.execute(api_keys.insert().values(**row, tenant_key=tenant_key, session_id=session_id))
    return key


def listing(app: str | None) -> list[Json]:
    shown = api_keys.c["profile", "tenant_key", "session_id", "created_at", "revoked_at"]
    query = sa.select(api_keys.c.id, apps.c.name.label("app"), *shown).join(apps).order_by(api_keys.c.created_at)
    return db.Query(query.where(apps.c.id == app_id(app)) if app else query, Json).all()


def revoke(id_or_key: str) -> None:
    named = (api_keys.c.id == id_or_key) | (api_keys.c.digest == key_digest(id_or_key))
    revoked_at = sa.func.coalesce(api_keys.c.revoked_at, db.NOW)
    if not db.execute(api_keys.update().where(named).values(revoked_at=revoked_at)):
        raise not_found("key")
