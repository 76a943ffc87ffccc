"""A name for this installation, which keeps it apart from others on the same Redis."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table("installation", sa.Column("id", sa.Text(collation="C"), primary_key=True))
    op.execute("INSERT INTO installation VALUES (gen_random_uuid())")
