"""A table that keeps each summary of a Session, so that an earlier one can stand again."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "compactions",
        sa.Column("session_id", sa.Text(collation="C"), nullable=False),
        sa.Column("through_sequence", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "through_sequence"),
    )
