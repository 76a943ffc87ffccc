"""The migrations make the schema that tables.py declares, as Postgres itself describes the two."""

import pytest
import sqlalchemy as sa

from models.storage import tables
from tests.support.api import unique

DESCRIBE = """
SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull, attgenerated,
                 attcollation::regcollation, pg_get_expr(adbin, adrelid))
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid::regclass::text = ANY(:tables) AND attnum > 0 AND NOT attisdropped
UNION ALL
SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE conrelid::regclass::text = ANY(:tables) AND contype != 'n'
UNION ALL
SELECT concat_ws(' ', pg_get_indexdef(indexrelid), indisvalid)
FROM pg_index WHERE indrelid::regclass::text = ANY(:tables)
"""


def connected(url):
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg2:"), poolclass=sa.NullPool).connect()


def described(connection):
    return set(connection.scalars(sa.text(DESCRIBE), {"tables": list(tables.metadata.tables)}))


@pytest.fixture(scope="module")
def declared(stack):
    stack.sql(f"CREATE DATABASE d{(name := unique())}")
    with connected(stack.postgres.url.removesuffix("postgres") + f"d{name}") as connection:
        tables.metadata.create_all(connection)
        return described(connection)


def test_the_migrations_make_the_declared_schema(stack, declared):
    with connected(stack.postgres.url) as migrated:
        assert described(migrated) == declared
        assert set(sa.inspect(migrated).get_table_names()) == {*tables.metadata.tables, "alembic_version"}


@pytest.mark.parametrize(
    "drift",
    [
        "ALTER TABLE invocations DROP CONSTRAINT failed_has_an_error",
        "DROP INDEX one_live_turn_a_session; "
        "CREATE UNIQUE INDEX one_live_turn_a_session ON invocations (session_id) WHERE status = 'running'",
        "ALTER TABLE sessions ALTER tenant_key DROP NOT NULL",
    ],
)
def test_a_drift_would_be_noticed(stack, declared, drift):
    with connected(stack.postgres.url) as migrated:  # and rolled back
        migrated.exec_driver_sql(drift)
        assert described(migrated) != declared
