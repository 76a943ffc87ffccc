"""Whether the database has been migrated."""

from functools import cache
from importlib.resources import files

import sqlalchemy as sa

from models.errors import Refusal, Unavailable
from models.storage.database import Database
from models.storage.queries import Id, Query


@cache
def known_versions() -> list[str]:
    """Newest first. A script is named for its revision, so that this needs no Alembic, which is slow to import."""
    scripts = (files("migrations") / "versions").iterdir()
    return sorted((script.name.partition("_")[0] for script in scripts if script.name.endswith(".py")), reverse=True)


def version(db: Database) -> str | None:
    table = sa.table("alembic_version", sa.column("version_num"))
    if not db.execute(sa.select(sa.true()).where(sa.func.to_regclass(table.name).is_not(None))):
        return None
    found = db.first(Query(sa.select(table.c.version_num.label("id")), Id))
    return found.id if found else None


def is_behind(found: str | None) -> bool:
    """A schema newer than this code passes, so that old processes can restart during an upgrade."""
    return found is None or found in known_versions()[1:]


def require_current(db: Database, *, or_unreachable: bool = False) -> None:
    try:
        found = version(db)
    except Unavailable:
        if or_unreachable:  # a service waits for its database rather than exit
            return
        raise
    if is_behind(found):
        raise Refusal("unavailable", "The database's schema is not up to date: run `turnkeep migrate`.")
