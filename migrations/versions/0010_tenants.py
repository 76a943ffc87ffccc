"""Admin keys, tenants' settings and erasures. No large table is rewritten or read."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

Name, Time = sa.Text(collation="C"), sa.DateTime(timezone=True)

# An erasure begins under this lock, and the check has a snapshot of its own. So a row is seen by it, or is refused.
REFUSE = """
CREATE FUNCTION refuse_during_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext(NEW.app_id), hashtext(NEW.tenant_key));
    IF EXISTS (
        SELECT FROM erasures WHERE app_id = NEW.app_id AND tenant_key = NEW.tenant_key AND completed_at IS NULL
        AND (user_key IS NULL OR user_key = NEW.user_key)
    ) THEN
        RAISE check_violation USING CONSTRAINT = 'not_during_erasure';
    END IF;
    RETURN NEW;
END $$
"""
TRIGGER = "CREATE TRIGGER not_during_erasure BEFORE INSERT ON {} FOR EACH ROW EXECUTE FUNCTION refuse_during_erasure()"


def flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def upgrade() -> None:
    op.add_column("api_keys", flag("is_admin"))
    op.add_column("api_keys", sa.Column("name", Name))
    op.add_column("api_keys", sa.Column("expires_at", Time))
    op.create_table(
        "tenants",
        sa.Column("app_id", Name, primary_key=True),
        sa.Column("tenant_key", Name, primary_key=True),
        sa.Column("spend_cap", sa.JSON()),
        flag("use_own_keys"),
        flag("suspended"),
    )
    op.create_table(
        "receipts",
        sa.Column("digest", Name, primary_key=True),
        sa.Column("fingerprint", sa.JSON(), nullable=False),
        sa.Column("made", Name, nullable=False),
    )
    op.create_table(
        "erasures",
        sa.Column("id", Name, primary_key=True),
        sa.Column("app_id", Name, nullable=False),
        sa.Column("tenant_key", Name, nullable=False),
        sa.Column("user_key", Name),
        sa.Column("sessions_erased", sa.BigInteger(), nullable=False),
        sa.Column("shared_session_ids", sa.JSON(), nullable=False),
        sa.Column("created_at", Time, nullable=False, server_default=sa.func.now()),
        sa.Column("due_at", Time),
        sa.Column("completed_at", Time),
    )
    is_pending = sa.text("completed_at IS NULL")
    op.create_index("erasures_pending", "erasures", ["app_id", "tenant_key"], postgresql_where=is_pending)
    op.create_table(
        "guests",
        *(sa.Column(name, Name, primary_key=True) for name in ("app_id", "tenant_key", "user_key")),
        sa.Column("session_id", Name, sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True, index=True),
    )
    op.add_column("invocations", sa.Column("guest_key", Name))
    op.execute(REFUSE)
    for table in ("sessions", "guests"):
        op.execute(TRIGGER.format(table))
