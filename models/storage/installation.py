"""Which installation this is."""

import sqlalchemy as sa

from models.codec import digest
from models.errors import Unavailable
from models.storage import tables
from models.storage.database import Database, DatabaseFault
from models.storage.queries import Id, Query


def name(db: Database) -> str:
    """A copy that is restored under another database name is another installation."""
    both = tables.installation.c.id + sa.func.current_database(type_=sa.Text)
    try:
        [found] = db.all(Query(sa.select(both.label("id")), Id))
    except DatabaseFault:
        raise Unavailable("the database's schema is not up to date: run `turnkeep migrate`") from None
    return digest(found.id)[:12]
