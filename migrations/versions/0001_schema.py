"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Text, Time = sa.Text(collation="C"), sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "agents",
        sa.Column("id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("agent_key", Text, nullable=False),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("agents_by_app", "agents", ["app_id", "created_at", "id"])
    op.create_index("one_agent_a_key", "agents", ["agent_key", "app_id"], unique=True)
    op.create_table(
        "apps",
        sa.Column("id", Text, nullable=False),
        sa.Column("name", Text, nullable=False),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "sessions",
        sa.Column("id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("tenant_key", Text, nullable=False),
        sa.Column("agent_id", Text, nullable=True),
        sa.Column("session_key", Text, nullable=True),
        sa.Column("user_key", Text, nullable=True),
        sa.Column("compaction", sa.JSON(), nullable=True),
        sa.Column("ttl_seconds", sa.Integer(), nullable=True),
        sa.Column("metadata", sa.JSON(), nullable=True),
        sa.Column("usage", sa.JSON(), nullable=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("accepted_sequence", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", Time, nullable=True),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.Column("updated_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("agents_of_tenant", "sessions", ["app_id", "tenant_key", "agent_id"])
    op.create_index(
        "one_session_a_key",
        "sessions",
        ["session_key", "agent_id", "tenant_key"],
        unique=True,
        postgresql_where=sa.text("session_key IS NOT NULL"),
    )
    op.create_index("sessions_by_agent", "sessions", ["app_id", "agent_id", "created_at", "id"])
    op.create_index("sessions_by_app", "sessions", ["app_id", "created_at", "id"])
    op.create_index(
        "sessions_by_expiry", "sessions", ["expires_at"], postgresql_where=sa.text("expires_at IS NOT NULL")
    )
    op.create_index("sessions_by_tenant", "sessions", ["app_id", "tenant_key", "created_at", "id"])
    op.create_index(
        "sessions_by_user",
        "sessions",
        ["app_id", "user_key", "created_at", "id"],
        postgresql_where=sa.text("user_key IS NOT NULL"),
    )
    op.create_table(
        "specs",
        sa.Column("id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("digest", Text, nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("digest", Text, nullable=False),
        sa.Column("profile", Text, nullable=False),
        sa.Column("tenant_key", Text, nullable=True),
        sa.Column("session_id", Text, nullable=True),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.Column("revoked_at", Time, nullable=True),
        sa.ForeignKeyConstraint(
            ["app_id"],
            ["apps.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", Text, nullable=False),
        sa.Column("session_id", Text, nullable=False),
        sa.Column("invocation_id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("tool_call_id", Text, nullable=True),
        sa.Column("sequence", sa.Integer(), nullable=True),
        sa.Column("url", Text, nullable=False),
        sa.Column("body", Text, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("last_error", Text, nullable=True),
        sa.Column("ready_at", Time, nullable=False),
        sa.Column("due_at", Time, nullable=True),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("deliveries_due", "deliveries", ["due_at"])
    op.create_index("ix_deliveries_invocation_id", "deliveries", ["invocation_id"])
    op.create_index("ix_deliveries_session_id", "deliveries", ["session_id"])
    op.create_table(
        "discoveries",
        sa.Column("invocation_id", Text, nullable=False),
        sa.Column("session_id", Text, nullable=False),
        sa.Column("tools", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("invocation_id"),
    )
    op.create_index("ix_discoveries_session_id", "discoveries", ["session_id"])
    op.create_table(
        "invocations",
        sa.Column("id", Text, nullable=False),
        sa.Column("session_id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("tenant_key", Text, nullable=False),
        sa.Column("agent_id", Text, nullable=False),
        sa.Column("agent_key", Text, nullable=False),
        sa.Column("idempotency_key", Text, nullable=False),
        sa.Column("provider", Text, nullable=False),
        sa.Column("model", Text, nullable=False),
        sa.Column("user_key", Text, nullable=True),
        sa.Column("fingerprint", sa.JSON(), nullable=False),
        sa.Column("spec_id", Text, nullable=False),
        sa.Column("limits", sa.JSON(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=True),
        sa.Column("notify", sa.JSON(), nullable=True),
        sa.Column("key_source", Text, nullable=False),
        sa.Column("key_id", Text, nullable=True),
        sa.Column("key_version_id", Text, nullable=True),
        sa.Column("secrets", Text, nullable=True),
        sa.Column("status", Text, nullable=False),
        sa.Column("stop_reason", Text, nullable=True),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("usage", sa.JSON(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("first_sequence", sa.BigInteger(), nullable=False),
        sa.Column("last_sequence", sa.BigInteger(), nullable=False),
        sa.Column("progress", sa.JSON(), nullable=False),
        sa.Column("lease_token", Text, nullable=True),
        sa.Column("lease_expires_at", Time, nullable=True),
        sa.Column("attend_at", Time, nullable=True),
        sa.Column("due_at", Time, sa.Computed("LEAST(lease_expires_at, attend_at)", persisted=True), nullable=True),
        sa.Column("deadline_at", Time, nullable=False),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.Column("updated_at", Time, nullable=False),
        sa.Column("ended_at", Time, nullable=True),
        sa.CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name="failed_has_an_error"),
        sa.CheckConstraint("(status = 'running') = (lease_token IS NOT NULL)", name="running_holds_a_lease"),
        sa.CheckConstraint(
            "(status IN ('queued', 'running', 'waiting')) = (ended_at IS NULL)", name="ended_has_a_time"
        ),
        sa.CheckConstraint("ended_at IS NULL OR secrets IS NULL", name="ended_keeps_no_secret"),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["spec_id"],
            ["specs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("invocations_by_agent", "invocations", ["app_id", "agent_id", "created_at", "id"])
    op.create_index("invocations_by_app", "invocations", ["app_id", "created_at", "id"])
    op.create_index("invocations_by_session", "invocations", ["session_id", "created_at", "id"])
    op.create_index(
        "invocations_by_status",
        "invocations",
        ["app_id", "status", "created_at", "id"],
        postgresql_where=sa.text("status <> 'completed'"),
    )
    op.create_index("invocations_by_tenant", "invocations", ["app_id", "tenant_key", "created_at", "id"])
    op.create_index(
        "invocations_by_user",
        "invocations",
        ["app_id", "user_key", "created_at", "id"],
        postgresql_where=sa.text("user_key IS NOT NULL"),
    )
    op.create_index("invocations_due", "invocations", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index("ix_invocations_spec_id", "invocations", ["spec_id"])
    op.create_index(
        "one_live_turn_a_session",
        "invocations",
        ["session_id"],
        unique=True,
        postgresql_where=sa.text("status IN ('queued', 'running', 'waiting')"),
    )
    op.create_index("one_turn_a_key", "invocations", ["idempotency_key", "agent_id", "tenant_key"], unique=True)
    op.create_table(
        "media",
        sa.Column("session_id", Text, nullable=False),
        sa.Column("digest", Text, nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("data", Text, nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "digest", "part"),
    )
    op.create_table(
        "messages",
        sa.Column("session_id", Text, nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("id", Text, nullable=False),
        sa.Column("invocation_id", Text, nullable=False),
        sa.Column("role", Text, nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("is_answer", sa.Boolean(), nullable=False),
        sa.Column("omitted", sa.Boolean(), nullable=False),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "sequence"),
    )
    op.create_table(
        "model_calls",
        sa.Column("session_id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("tenant_key", Text, nullable=False),
        sa.Column("provider", Text, nullable=False),
        sa.Column("model", Text, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("invocations", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=False),
        sa.Column("output_tokens", sa.Integer(), nullable=False),
        sa.Column("cache_creation_input_tokens", sa.Integer(), nullable=False),
        sa.Column("cache_read_input_tokens", sa.Integer(), nullable=False),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=False),
        sa.Column("estimated_cost", sa.Numeric(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
    )
    op.create_index("ix_model_calls_session_id", "model_calls", ["session_id"])
    op.create_index("model_calls_by_day", "model_calls", ["app_id", "day"])
    op.create_table(
        "nudges",
        sa.Column("id", Text, nullable=False),
        sa.Column("session_id", Text, nullable=False),
        sa.Column("invocation_id", Text, nullable=False),
        sa.Column("idempotency_key", Text, nullable=True),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("status", Text, nullable=False),
        sa.Column("message_sequence", sa.BigInteger(), nullable=True),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.Column("settled_at", Time, nullable=True),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_nudges_session_id", "nudges", ["session_id"])
    op.create_index("one_nudge_a_key", "nudges", ["invocation_id", "idempotency_key"], unique=True)
    op.create_table(
        "provider_keys",
        sa.Column("id", Text, nullable=False),
        sa.Column("key_id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("tenant_key", Text, nullable=False),
        sa.Column("provider", Text, nullable=False),
        sa.Column("secret", Text, nullable=False),
        sa.Column("created_at", Time, server_default=sa.text("now()"), nullable=False),
        sa.Column("replaced_at", Time, nullable=True),
        sa.ForeignKeyConstraint(
            ["app_id"],
            ["apps.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "one_current_provider_key",
        "provider_keys",
        ["app_id", "provider", "tenant_key"],
        unique=True,
        postgresql_where=sa.text("replaced_at IS NULL"),
    )
    op.create_table(
        "signing_keys",
        sa.Column("id", Text, nullable=False),
        sa.Column("app_id", Text, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("secret", Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["app_id"],
            ["apps.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("app_id"),
    )
    op.create_table(
        "summaries",
        sa.Column("session_id", Text, nullable=False),
        sa.Column("through_sequence", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id"),
    )
    op.create_table(
        "transitions",
        sa.Column("session_id", Text, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("invocation_id", Text, nullable=False),
        sa.Column("status", Text, nullable=False),
        sa.Column("through_sequence", sa.BigInteger(), nullable=False),
        sa.Column("occurred_at", Time, nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "revision"),
    )
    # Base64 does not compress, so Postgres should not spend time trying.
    op.execute("ALTER TABLE media ALTER COLUMN data SET STORAGE EXTERNAL")
