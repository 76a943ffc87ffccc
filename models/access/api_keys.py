"""API keys, which are stored only as digests."""

import hashlib
import secrets
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from cachetools import TTLCache
from msgspec import Struct

from models.access import tenants
from models.codec import Json
from models.domain.scope import Scope
from models.domain.sessions import Session
from models.domain.views import Timestamp
from models.errors import Refusal, not_found
from models.ids import new_id
from models.storage.database import Database
from models.storage.queries import IS_KEY_ACTIVE, NOW, Place, Prepared, Query, page_of, text, visible_rows
from models.storage.tables import api_keys, apps, sessions

PREFIX, CACHE_SECONDS = "tk_", 2
PROFILES = ("runtime", "viewer", "admin")

_ACTIVE = Prepared(sa.select(api_keys).where(api_keys.c.digest == text("digest"), *IS_KEY_ACTIVE), Scope)


class NewKey(NamedTuple):
    id: str
    key: str


class ListedKey(Struct):
    id: str
    app: str
    profile: str
    tenant_key: str | None
    session_id: str | None
    created_at: Timestamp
    expires_at: Timestamp | None
    name: str | None
    revoked_at: Timestamp | None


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
    db: Database,
    app_id: str,
    profile: str = "runtime",
    tenant_key: str | None = None,
    session_id: str | None = None,
    name: str | None = None,
    expires_at: datetime | None = None,
) -> NewKey:
    """An Admin key is stored as a Runtime key that may also administer."""
    if profile == "admin" and (tenant_key or session_id):
        raise Refusal("invalid_request", "An Admin key is for a whole App, so it takes no tenant or Session.")
    if session_id:
        visible = visible_rows(Scope("", app_id, "Viewer", tenant_key, session_id), sessions)
        if not (session := db.first(Query(visible, Session))):
            raise not_found(f"Session {session_id} of this App")
        tenant_key = session.tenant_key or None
    made = NewKey(new_id("cred"), PREFIX + secrets.token_urlsafe(32))
    row = {"id": made.id, "app_id": app_id, "digest": key_digest(made.key), "name": name, "expires_at": expires_at}
    powers = {"profile": "Viewer" if profile == "viewer" else "Runtime", "is_admin": profile == "admin"}
    with db.transaction():
        db.execute(api_keys.insert().values(**row, **powers, tenant_key=tenant_key, session_id=session_id))
        if tenant_key:
            tenants.update(db, app_id, tenant_key)
    return made


def listing(db: Database, filters: Json, after: Place | None = None, limit: int | None = None) -> list[ListedKey]:
    row = api_keys.c
    profile = sa.case((row.is_admin, "admin"), else_=sa.func.lower(row.profile)).label("profile")
    shown = row["id", "name", "tenant_key", "session_id", "created_at", "expires_at", "revoked_at"]
    query = sa.select(*shown, profile, apps.c.name.label("app")).join(apps)
    query = query.where(*(row[name] == value for name, value in filters.items()))
    return db.all(Query(page_of(query, api_keys, after, limit), ListedKey))


def revoke(db: Database, id_or_key: str, **within: str) -> None:
    named = (api_keys.c.id == id_or_key) | (api_keys.c.digest == key_digest(id_or_key))
    revoked_at = sa.func.coalesce(api_keys.c.revoked_at, NOW)
    if not db.execute(api_keys.update().where(named).filter_by(**within).values(revoked_at=revoked_at)):
        raise not_found("key")
