"""A turn's fallbacks, a key's workspace, and the record of each try of a model call. No table is rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Name = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "tries",
        sa.Column("session_id", Name, sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("invocation_id", Name, primary_key=True),
        sa.Column("started_at", sa.DateTime(timezone=True), primary_key=True),
        sa.Column("record", sa.JSON(), nullable=False),
    )
    op.add_column("invocations", sa.Column("fallbacks", sa.JSON()))
    op.add_column("provider_keys", sa.Column("workspace_id", Name))
