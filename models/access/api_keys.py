"""API keys, which are stored only as digests."""

import hashlib
import secrets

import sqlalchemy as sa
from cachetools import TTLCache

from models.access.apps import app_id
from models.codec import Json
from models.domain.scope import Scope
from models.domain.sessions import Session
from models.errors import not_found
from models.ids import new_id
from models.storage.database import Database
from models.storage.queries import NOW, Prepared, Query, text, visible_rows
from models.storage.tables import api_keys, apps, sessions

CACHE_SECONDS = 2

_ACTIVE = Prepared(
    sa.select(api_keys).where(api_keys.c.digest == text("digest"), api_keys.c.revoked_at.is_(None)), Scope
)


def key_digest(key: str) -> str:
    """A key holds 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode()).hexdigest()


class Authenticator:
    """Remembers each answer for a moment, so that most requests need no read."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._recent: TTLCache[str, Scope | None] = TTLCache(20_000, CACHE_SECONDS)

    def scope_of(self, digest: str) -> Scope | None:
        try:
            return self._recent[digest]
        except KeyError:
            scope = self._recent[digest] = self._db.first(_ACTIVE, digest=digest)
            return scope


def create(
    db: Database, app: str, profile: str = "Runtime", tenant_key: str | None = None, session_id: str | None = None
) -> str:
    owner = app_id(db, app, create=True)
    if session_id:
        visible = visible_rows(Scope("", owner, "Viewer", tenant_key, session_id), sessions)
        if not (session := db.first(Query(visible, Session))):
            raise not_found(f"Session {session_id} of this App")
        tenant_key = session.tenant_key or None
    key = f"tk_{secrets.token_urlsafe(32)}"
    row = {"id": new_id("cred"), "app_id": owner, "digest": key_digest(key), "profile": profile}
    db.execute(api_keys.insert().values(**row, tenant_key=tenant_key, session_id=session_id))
    return key


def listing(db: Database, app: str | None) -> list[Json]:
    shown = api_keys.c["profile", "tenant_key", "session_id", "created_at", "revoked_at"]
    query = sa.select(api_keys.c.id, apps.c.name.label("app"), *shown).join(apps).order_by(api_keys.c.created_at)
    return db.all(Query(query.where(apps.c.id == app_id(db, app)) if app else query, Json))


def revoke(db: Database, id_or_key: str) -> None:
    named = (api_keys.c.id == id_or_key) | (api_keys.c.digest == key_digest(id_or_key))
    revoked_at = sa.func.coalesce(api_keys.c.revoked_at, NOW)
    if not db.execute(api_keys.update().where(named).values(revoked_at=revoked_at)):
        raise not_found("key")
