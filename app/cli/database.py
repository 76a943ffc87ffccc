"""A command's way to Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager

from models.settings import settings
from models.storage.database import Database


@contextmanager
def opened_database() -> Iterator[Database]:
    db = Database(settings().database_url, 1)
    try:
        yield db
    finally:
        db.stop()
