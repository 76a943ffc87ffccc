"""The ledger's tables. From here on, a call that an older worker stores is entered by a trigger."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

Name = sa.Text(collation="C")
COUNTS = (
    *("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "reasoning_tokens"),
    "web_searches",
)

ENTER = f"""
CREATE FUNCTION enter_in_ledger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ledger_inbox (
        id, occurred_at, app_id, tenant_key, user_key, agent_key, session_id, invocation_id, credential_source,
        provider, model, {", ".join(COUNTS)}, estimated_cost_usd, estimated
    )
    SELECT 'usge_' || replace(gen_random_uuid()::text, '-', ''), now(), app_id, tenant_key, user_key, agent_key,
        session_id, id, key_source, NEW.provider, NEW.model, NEW.input_tokens, NEW.output_tokens,
        NEW.cache_creation_input_tokens, NEW.cache_read_input_tokens, NEW.reasoning_tokens, 0,
        nullif(NEW.estimated_cost, 0), false
    FROM invocations WHERE session_id = NEW.session_id ORDER BY created_at DESC LIMIT 1;
    RETURN NULL;
END $$;
CREATE TRIGGER enter_in_ledger AFTER INSERT ON model_calls
FOR EACH ROW WHEN (NOT NEW.is_in_ledger) EXECUTE FUNCTION enter_in_ledger()
"""


def required(kind: Any, *names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, **options) for name in names]


def entry_columns() -> list[sa.Column[Any]]:
    return [
        *required(Name, "id", "app_id", "tenant_key", "agent_key", "session_id", "provider", "model"),
        *(sa.Column(name, Name) for name in ("user_key", "invocation_id", "purpose", "credential_source")),
        *required(sa.DateTime(timezone=True), "occurred_at"),
        *required(sa.BigInteger(), *COUNTS),
        sa.Column("estimated_cost_usd", sa.Numeric()),
        *required(sa.Boolean(), "estimated"),
    ]


def upgrade() -> None:
    op.create_table("ledger_inbox", *entry_columns(), sa.PrimaryKeyConstraint("app_id", "tenant_key", "id"))
    position = sa.Column("position", sa.BigInteger(), sa.Identity(), nullable=False)
    op.create_table("ledger", *entry_columns(), position, sa.PrimaryKeyConstraint("id"))
    op.create_index("ledger_by_app", "ledger", ["app_id", "position"])
    op.create_index("ledger_by_tenant", "ledger", ["app_id", "tenant_key", "position"])
    has_user = sa.text("user_key IS NOT NULL")
    op.create_index("ledger_by_user", "ledger", ["app_id", "tenant_key", "user_key"], postgresql_where=has_user)
    for name, finer in {"tenant_days": (), "user_days": ("user_key",)}.items():
        op.create_table(
            name,
            *required(Name, "app_id", "tenant_key", *finer, primary_key=True),
            *required(sa.Date(), "day", primary_key=True),
            *required(sa.LargeBinary(), "kind", primary_key=True),
            *required(Name, "agent_key", "provider", "model", "credential_source"),
            *required(sa.BigInteger(), "calls", "unpriced_calls", *COUNTS, "first_position", "last_position"),
            *required(sa.Numeric(), "estimated_cost_usd"),
        )
        op.create_index(f"{name}_by_day", name, ["app_id", "day"])
    op.add_column("model_calls", sa.Column("is_in_ledger", sa.Boolean()))  # null for those that the next step enters
    op.alter_column("model_calls", "is_in_ledger", server_default=sa.false())
    op.execute(ENTER)
