"""Chats and client tokens. No large table is rewritten or read."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

Name = sa.Text(collation="C")


def upgrade() -> None:
    op.add_column("sessions", sa.Column("chat_id", Name))
    op.create_table(
        "chats",
        *(sa.Column(name, Name, primary_key=True) for name in ("chat_id", "agent_id", "tenant_key", "user_key")),
        sa.Column("session_id", Name, sa.ForeignKey("sessions.id", ondelete="CASCADE"), nullable=False, index=True),
    )
    op.create_table(
        "client_tokens",
        sa.Column("id", Name, primary_key=True),
        *(sa.Column(name, Name, nullable=False) for name in ("key_id", "app_id", "tenant_key", "user_key", "sealed")),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False, index=True),
    )
    op.create_index("client_tokens_by_user", "client_tokens", ["app_id", "tenant_key", "user_key"])
    op.execute(
        "CREATE TRIGGER not_during_erasure BEFORE INSERT ON client_tokens"
        " FOR EACH ROW EXECUTE FUNCTION refuse_during_erasure()"
    )
