"""Makes an Admin key's request safe to retry."""

from collections.abc import Callable

import sqlalchemy as sa
from msgspec import Struct

from models.admission import replays
from models.codec import Json, digest
from models.storage.database import Database
from models.storage.queries import Query
from models.storage.retries import until_committed
from models.storage.tables import receipts


class Receipt(Struct):
    fingerprint: dict[str, str]
    made: str


def once(db: Database, app_id: str, action: str, request: Json, work: Callable[[], str]) -> str:
    """Returns what `work` did, now or for the first request with this `idempotency_key`. That must be no secret."""
    if not (key := request.get("idempotency_key")):
        return work()
    name = digest([app_id, action, key])
    fingerprint = replays.fingerprint_of({f"/{member}": [key, value] for member, value in request.items()})

    def attempt() -> str:
        if earlier := db.first(Query(sa.select(receipts).filter_by(digest=name), Receipt)):
            replays.require_same(fingerprint, earlier.fingerprint)
            return earlier.made
        with db.transaction():
            db.execute(receipts.insert().values(digest=name, fingerprint=fingerprint, made=(made := work())))
        return made

    return until_committed(attempt)
