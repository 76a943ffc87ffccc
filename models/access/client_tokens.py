"""Client tokens, which are stored as digests, with their grants encrypted."""

import secrets
from datetime import timedelta

import sqlalchemy as sa
from msgspec import Struct, structs

from models.access import crypto
from models.access.api_keys import key_digest
from models.codec import decoder, dumps
from models.domain.scope import Scope
from models.domain.tokens import Grant, Token
from models.domain.views import Timestamp
from models.storage.database import Database
from models.storage.queries import IS_KEY_ACTIVE, NOW, Prepared, Query, text
from models.storage.tables import api_keys, client_tokens

PREFIX = "tkc_"


class ClientToken(Struct):
    token: str
    expires_at: Timestamp


class Stored(Struct):
    key_id: str
    key_digest: str
    app_id: str
    tenant_key: str
    user_key: str
    sealed: str


_row, _decode = client_tokens.c, decoder(Grant)
_with_key = sa.select(client_tokens, api_keys.c.digest.label("key_digest")).join(api_keys, api_keys.c.id == _row.key_id)
_ACTIVE = Prepared(_with_key.where(_row.id == text("digest"), _row.expires_at > NOW, *IS_KEY_ACTIVE), Stored)


def create(db: Database, scope: Scope, tenant_key: str, user_key: str, grant: Grant, life: timedelta) -> ClientToken:
    token = PREFIX + secrets.token_urlsafe(32)
    row = {"id": key_digest(token), "key_id": scope.id, "app_id": scope.app_id, "expires_at": NOW + life}
    made = client_tokens.insert().values(
        **row, tenant_key=tenant_key, user_key=user_key, sealed=crypto.encrypt(dumps(grant))
    )
    [stored] = db.all(Query(made.returning(_row.id.label("token"), _row.expires_at), ClientToken))
    return structs.replace(stored, token=token)


def find(db: Database, digest: str) -> Token | None:
    if not (row := db.first(_ACTIVE, digest=digest)):
        return None
    scope = Scope(row.key_id, row.app_id, "Runtime", row.tenant_key)
    return Token(scope, row.key_digest, row.user_key, _decode(crypto.decrypt(row.sealed)))


def erase_expired(db: Database, limit: int) -> int:
    expired = sa.select(_row.id).where(_row.expires_at <= sa.func.now()).limit(limit).correlate(None)
    return db.execute(client_tokens.delete().where(_row.id.in_(expired)))
