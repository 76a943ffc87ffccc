"""Queues, replaced turns, forks and the immediate interrupt. No table is rewritten or read."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Name = sa.Text(collation="C")


def upgrade() -> None:
    op.add_column("sessions", sa.Column("forked_from", sa.JSON()))
    op.add_column("sessions", sa.Column("line", sa.JSON()))
    op.add_column("invocations", sa.Column("must_hang_up", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("invocations", sa.Column("replaced_by", Name))
    op.add_column("messages", sa.Column("replaced_at", sa.BigInteger()))
    op.add_column("transitions", sa.Column("replaced_by", Name))
    op.drop_constraint("ended_has_a_time", "invocations")
    op.create_check_constraint(
        "ended_has_a_time",
        "invocations",
        "(status IN ('in_line', 'queued', 'running', 'waiting')) = (ended_at IS NULL)",
        postgresql_not_valid=True,
    )
    op.create_table(
        "media_links",
        sa.Column("session_id", Name, sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("digest", Name, primary_key=True),
        sa.Column("holder_id", Name, sa.ForeignKey("sessions.id"), nullable=False, index=True),
    )
    op.create_table(
        "forks",
        sa.Column("source_id", Name, primary_key=True),
        sa.Column("idempotency_key", Name, primary_key=True),
        sa.Column("session_id", Name, sa.ForeignKey("sessions.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("fingerprint", sa.JSON(), nullable=False),
    )
