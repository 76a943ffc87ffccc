"""Children and schedules. No large table is rewritten or read."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

Name, Time = sa.Text(collation="C"), sa.DateTime(timezone=True)
IS_DUE = sa.text("due_at IS NOT NULL")


def upgrade() -> None:
    op.create_table(
        "delegations",
        sa.Column("id", Name, primary_key=True),
        sa.Column("session_id", Name, sa.ForeignKey("sessions.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("parent_id", Name, nullable=False, index=True),
        sa.Column("child_id", Name),
        sa.Column("child_session_id", Name),
        sa.Column("news", sa.BigInteger(), nullable=False),
        sa.Column("due_at", Time),
    )
    op.create_index("delegations_by_child", "delegations", ["child_session_id"])
    op.create_index("delegations_due", "delegations", ["due_at"], postgresql_where=IS_DUE)
    op.create_table(
        "schedules",
        sa.Column("id", Name, primary_key=True),
        *(sa.Column(name, Name, nullable=False) for name in ("app_id", "tenant_key", "schedule_key", "key_id")),
        sa.Column("sealed", Name, nullable=False),
        sa.Column("user_key", Name),
        sa.Column("timing", sa.JSON(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("next_at", Time),
        sa.Column("due_at", Time),
        sa.Column("last_outcome", sa.JSON()),
        sa.Column("last_invocation_id", Name),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("created_at", Time, nullable=False, server_default=sa.func.now()),
        sa.Column("updated_at", Time, nullable=False),
    )
    op.create_index("one_schedule_a_key", "schedules", ["app_id", "schedule_key", "tenant_key"], unique=True)
    op.create_index("schedules_by_app", "schedules", ["app_id", "created_at", "id"])
    op.create_index("schedules_by_tenant", "schedules", ["app_id", "tenant_key", "created_at", "id"])
    op.create_index("schedules_due", "schedules", ["due_at"], postgresql_where=IS_DUE)
    op.execute(
        "CREATE TRIGGER not_during_erasure BEFORE INSERT ON schedules"
        " FOR EACH ROW EXECUTE FUNCTION refuse_during_erasure()"
    )
    for name in ("parent", "schedule"):
        op.add_column("invocations", sa.Column(name, sa.JSON()))
