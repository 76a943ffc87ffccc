"""Re-encrypts every stored secret under the first key of TURNKEEP_SECRET_KEY."""

import sqlalchemy as sa
from cryptography.fernet import InvalidToken
from msgspec import Struct

from models.access import crypto
from models.storage.database import Database
from models.storage.queries import Query
from models.storage.tables import client_tokens, invocations, provider_keys, schedules, signing_keys

COLUMNS = (
    provider_keys.c.secret,
    signing_keys.c.secret,
    invocations.c.secrets,
    client_tokens.c.sealed,
    schedules.c.sealed,
)
BATCH = 500


class Sealed(Struct):
    id: str
    token: str


def rekey(db: Database) -> tuple[int, int]:
    """Safe beside running processes. Returns how many were rewritten, and how many no listed key can read."""
    rewritten = unreadable = 0
    for column in COLUMNS:
        table, after = column.table, ""
        sealed = sa.select(table.c.id, column.label("token")).where(column.is_not(None)).order_by(table.c.id)
        while rows := db.all(Query(sealed.where(table.c.id > after).limit(BATCH), Sealed)):
            after = rows[-1].id
            for row in rows:
                try:
                    fresh = crypto.encrypt(crypto.decrypt(row.token))
                except InvalidToken:
                    unreadable += 1
                    continue
                rewritten += db.execute(
                    table.update().where(table.c.id == row.id, column == row.token).values({column: fresh})
                )
    return rewritten, unreadable
