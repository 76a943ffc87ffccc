"""The host calls that tool workers can claim, and their leases."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

Name = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "host_calls",
        sa.Column("id", Name, primary_key=True),
        sa.Column("session_id", Name, sa.ForeignKey("sessions.id", ondelete="CASCADE"), nullable=False, index=True),
        *(
            sa.Column(name, Name, nullable=False)
            for name in ("invocation_id", "app_id", "agent_key", "tenant_key", "name")
        ),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("max_attempts", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("claim_key", Name),
        sa.Column("lease_seconds", sa.Integer()),
        sa.Column("lease_expires_at", sa.DateTime(timezone=True)),
    )
    pool, is_open = ["app_id", "agent_key", "name"], sa.text("is_open")
    op.create_index("host_calls_on_offer", "host_calls", [*pool, "id"], postgresql_where=is_open)
    op.create_index("host_calls_of_tenant", "host_calls", [*pool, "tenant_key", "id"], postgresql_where=is_open)
    is_leased = sa.text("is_open AND lease_expires_at IS NOT NULL")
    op.create_index("host_calls_leased", "host_calls", ["lease_expires_at"], postgresql_where=is_leased)
