"""Apps, which operators know by name."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from models.errors import not_found
from models.ids import new_id
from models.storage.database import Database
from models.storage.queries import Id, Query
from models.storage.tables import apps


def app_id(db: Database, name: str, *, create: bool = False) -> str:
    if create:
        db.execute(insert(apps).values(id=new_id("app"), name=name).on_conflict_do_nothing())
    app = db.first(Query(sa.select(apps.c.id).where(apps.c.name == name), Id))
    if not app:
        raise not_found(f"App {name!r}")
    return app.id
