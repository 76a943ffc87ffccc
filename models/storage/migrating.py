"""Brings the database's schema up to date."""

import time
from importlib.resources import files

import psycopg2
import sqlalchemy as sa
import structlog
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext

from models.errors import Unavailable
from models.storage.connections import Connector
from models.storage.migrations import is_behind, known_versions

log = structlog.get_logger()

MIGRATION_LOCK = 0x7475726E6B656570
LOCK_PATIENCE, RETRY_SECONDS = "500ms", 1


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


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
