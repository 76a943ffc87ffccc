"""Migrating the database, and checking that it has been."""

import time
from functools import cache
from importlib.resources import files

import psycopg2
import sqlalchemy as sa
import structlog
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from models.errors import Refusal, Unavailable
from models.storage.connections import Connector
from models.storage.database import Database
from models.storage.queries import Id, Query

log = structlog.get_logger()

MIGRATION_LOCK = 0x7475726E6B656570
LOCK_PATIENCE, RETRY_SECONDS = "500ms", 1


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


@cache
def known_versions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def migrate(url: str) -> str:
    """One step a transaction, each under a lock, so that two machines can run it at once."""
    engine = sa.create_engine(
        "postgresql+psycopg2://",
        creator=Connector(url).connect,
        poolclass=sa.NullPool,
        isolation_level="READ COMMITTED",
    )
    while True:
        try:
            with engine.begin() as connection:
                if not _take_step(connection):
                    return known_versions()[0]
        except sa.exc.OperationalError as error:
            if not isinstance(error.orig, psycopg2.errors.LockNotAvailable | psycopg2.errors.DeadlockDetected):
                raise Unavailable(str(error.orig)) from None
            log.info("a table is busy; the migration will try again")
            time.sleep(RETRY_SECONDS)


def _take_step(connection: sa.Connection) -> bool:
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
    if not is_behind(MigrationContext.configure(connection).get_current_revision()):
        return False
    # Turns queue behind a statement that waits for a lock, so it soon gives up.
    connection.execute(sa.select(sa.func.set_config("lock_timeout", LOCK_PATIENCE, True)))
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "+1")
    return True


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
