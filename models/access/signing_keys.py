"""The secret with which an App's callbacks and notifications are signed."""

import hmac
import secrets

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import insert

from models.access import crypto
from models.ids import new_id
from models.storage.database import Database
from models.storage.queries import Prepared, Query, text
from models.storage.tables import signing_keys


class SigningKey(Struct):
    id: str
    version: int
    secret: str

    @property
    def plain_secret(self) -> str:
        return crypto.decrypt(self.secret)


def rotate(db: Database, app_id: str) -> SigningKey:
    sealed = crypto.encrypt(secrets.token_hex(32))
    first = insert(signing_keys).values(id=new_id("key"), app_id=app_id, version=1, secret=sealed)
    later = {"version": signing_keys.c.version + 1, "secret": sealed}
    either = first.on_conflict_do_update(index_elements=["app_id"], set_=later)
    return db.all(Query(either.returning(signing_keys), SigningKey))[0]


_OF_APP = Prepared(sa.select(signing_keys).where(signing_keys.c.app_id == text("app_id")), SigningKey)


def current(db: Database, app: str) -> SigningKey | None:
    return db.first(_OF_APP, app_id=app)


def signature_headers(key: SigningKey, delivery_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    signed = f"v1.{delivery_id}.{timestamp}.".encode() + body
    return {
        "X-Nvoken-Signature": "sha256=" + hmac.digest(key.plain_secret.encode(), signed, "sha256").hex(),
        "X-Nvoken-Signature-Version": "v1",
        "X-Nvoken-Timestamp": str(timestamp),
        "X-Nvoken-Delivery-Id": delivery_id,
        "X-Nvoken-Signing-Key-Id": key.id,
        "X-Nvoken-Signing-Key-Version": str(key.version),
    }
