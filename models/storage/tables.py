"""The schema. A test holds the migrations equal to it."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, CheckConstraint, Date, Index, Integer, Numeric, Table

from models.domain.usage import TOKEN_COUNTS

metadata = sa.MetaData()
Text, Time = sa.Text(collation="C"), sa.DateTime(timezone=True)

# Spelled out, not bound: a prepared plan can use a partial index only if it sees the constants.
IS_HEAD = sa.text("status IN ('queued', 'running', 'waiting')")
IS_LIVE = sa.text("status IN ('in_line', 'queued', 'running', 'waiting')")


def required(name: str, kind: Any = Text, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def optional(name: str, kind: Any = Text, *more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more)


def key(name: str = "id", kind: Any = Text) -> sa.Column[Any]:
    return required(name, kind, primary_key=True, autoincrement=False)


def owner(**options: Any) -> sa.Column[Any]:
    """Erasing a Session erases everything under it."""
    return required("session_id", Text, sa.ForeignKey("sessions.id", ondelete="CASCADE"), **options)


def created() -> sa.Column[Any]:
    return required("created_at", Time, server_default=sa.func.now())


def changing(column: sa.Column[Any]) -> sa.Column[Any]:
    """Marks a column that a transition may write after its row has been inserted."""
    column.info["changes"] = True
    return column


def partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, postgresql_where=sa.text(where))


def newest_first(table: str) -> list[Index]:
    """One index for each filter that a list has."""
    order = ("created_at", "id")
    return [
        Index(f"{table}_by_app", "app_id", *order),
        Index(f"{table}_by_tenant", "app_id", "tenant_key", *order),
        Index(f"{table}_by_agent", "app_id", "agent_id", *order),
        partial(f"{table}_by_user", "app_id", "user_key", *order, where="user_key IS NOT NULL"),
    ]


installation = Table("installation", metadata, key("id"))  # one row

apps = Table("apps", metadata, key(), required("name", unique=True), created())

api_keys = Table(
    "api_keys",
    metadata,
    key(),
    required("app_id", Text, sa.ForeignKey("apps.id")),
    required("digest", unique=True),
    required("profile"),
    optional("tenant_key"),
    optional("session_id"),
    created(),
    optional("revoked_at", Time),
    required("is_admin", Boolean, server_default=sa.false()),
    optional("name"),
    optional("expires_at", Time),
    Index("api_keys_by_app", "app_id", "created_at", "id"),
)

provider_keys = Table(
    "provider_keys",
    metadata,
    key(),
    required("key_id"),
    required("app_id", Text, sa.ForeignKey("apps.id")),
    required("tenant_key"),
    required("provider"),
    required("secret"),
    created(),
    optional("replaced_at", Time),
    optional("workspace_id"),
    partial("one_current_provider_key", "app_id", "provider", "tenant_key", where="replaced_at IS NULL", unique=True),
)

signing_keys = Table(
    "signing_keys",
    metadata,
    key(),
    required("app_id", Text, sa.ForeignKey("apps.id"), unique=True),
    required("version", Integer),
    required("secret"),
)

tenants = Table(
    "tenants",
    metadata,
    key("app_id"),
    key("tenant_key"),
    optional("spend_cap", JSON),
    required("use_own_keys", Boolean, server_default=sa.false()),
    required("suspended", Boolean, server_default=sa.false()),
)

# Of an Admin key's requests. Even the idempotency key is kept only as a digest, since it may name a person.
receipts = Table("receipts", metadata, key("digest"), required("fingerprint", JSON), required("made"))

# While one is pending, a trigger refuses any matching row of `sessions`, `guests`, `client_tokens` or `schedules`.
erasures = Table(
    "erasures",
    metadata,
    key(),
    required("app_id"),
    required("tenant_key"),
    optional("user_key"),
    required("sessions_erased", BigInteger),
    required("shared_session_ids", JSON),
    created(),
    optional("due_at", Time),
    optional("completed_at", Time),
    partial("erasures_pending", "app_id", "tenant_key", where="completed_at IS NULL"),
)

agents = Table(
    "agents",
    metadata,
    key(),
    required("app_id"),
    required("agent_key"),
    created(),
    Index("one_agent_a_key", "agent_key", "app_id", unique=True),
    Index("agents_by_app", "app_id", "created_at", "id"),
)

specs = Table("specs", metadata, key(), required("app_id"), required("digest", unique=True), required("body", JSON))

sessions = Table(
    "sessions",
    metadata,
    key(),
    required("app_id"),
    required("tenant_key"),
    changing(optional("agent_id")),
    optional("session_key"),
    optional("chat_id"),
    optional("user_key"),
    optional("compaction", JSON),
    optional("ttl_seconds", Integer),
    changing(optional("metadata", JSON)),
    changing(optional("usage", JSON)),
    optional("forked_from", JSON),
    changing(optional("line", JSON)),
    changing(required("version", BigInteger)),
    changing(required("sequence", BigInteger)),
    changing(required("revision", BigInteger)),
    changing(required("accepted_sequence", BigInteger)),
    changing(required("epoch", BigInteger)),
    changing(optional("expires_at", Time)),
    created(),
    changing(required("updated_at", Time)),
    partial("one_session_a_key", "session_key", "agent_id", "tenant_key", where="session_key IS NOT NULL", unique=True),
    partial("sessions_by_expiry", "expires_at", where="expires_at IS NOT NULL"),
    Index("agents_of_tenant", "app_id", "tenant_key", "agent_id"),
    *newest_first("sessions"),
)

invocations = Table(
    "invocations",
    metadata,
    key(),
    owner(),
    required("app_id"),
    required("tenant_key"),
    required("agent_id"),
    required("agent_key"),
    required("idempotency_key"),
    required("provider"),
    required("model"),
    optional("user_key"),
    optional("guest_key"),
    required("fingerprint", JSON),
    required("spec_id", Text, sa.ForeignKey("specs.id"), index=True),
    required("limits", JSON),
    optional("metadata", JSON),
    optional("notify", JSON),
    optional("parent", JSON),
    optional("schedule", JSON),
    required("key_source"),
    optional("key_id"),
    optional("key_version_id"),
    optional("fallbacks", JSON),
    changing(optional("secrets")),
    changing(required("status")),
    changing(optional("stop_reason")),
    changing(optional("error", JSON)),
    changing(optional("usage", JSON)),
    changing(required("attempt", Integer)),
    changing(required("first_sequence", BigInteger)),
    changing(required("last_sequence", BigInteger)),
    changing(required("progress", JSON)),
    changing(required("must_hang_up", Boolean, server_default=sa.false())),
    changing(optional("replaced_by")),
    changing(optional("lease_token")),
    changing(optional("lease_expires_at", Time)),
    changing(optional("attend_at", Time)),
    optional("due_at", Time, sa.Computed("LEAST(lease_expires_at, attend_at)", persisted=True)),
    changing(required("deadline_at", Time)),
    created(),
    changing(required("updated_at", Time)),
    changing(optional("ended_at", Time)),
    partial("one_live_turn_a_session", "session_id", where=IS_HEAD.text, unique=True),
    Index("one_turn_a_key", "idempotency_key", "agent_id", "tenant_key", unique=True),
    Index("invocations_by_session", "session_id", "created_at", "id"),
    partial("invocations_by_status", "app_id", "status", "created_at", "id", where="status <> 'completed'"),
    partial("invocations_due", "due_at", where="due_at IS NOT NULL"),
    *newest_first("invocations"),
    CheckConstraint("(status = 'running') = (lease_token IS NOT NULL)", "running_holds_a_lease"),
    CheckConstraint("(status = 'failed') = (error IS NOT NULL)", "failed_has_an_error"),
    CheckConstraint(f"({IS_LIVE.text}) = (ended_at IS NULL)", "ended_has_a_time"),
    CheckConstraint("ended_at IS NULL OR secrets IS NULL", "ended_keeps_no_secret"),
)

messages = Table(
    "messages",
    metadata,
    owner(primary_key=True),
    key("sequence", BigInteger),
    required("id"),
    required("invocation_id"),
    required("role"),
    required("content", JSON),
    required("is_answer", Boolean),
    required("omitted", Boolean),
    optional("replaced_at", BigInteger),
    created(),
)

transitions = Table(
    "transitions",
    metadata,
    owner(primary_key=True),
    key("revision", BigInteger),
    required("invocation_id"),
    required("status"),
    required("through_sequence", BigInteger),
    required("occurred_at", Time),
    optional("replaced_by"),
)

nudges = Table(
    "nudges",
    metadata,
    key(),
    owner(index=True),
    required("invocation_id"),
    optional("idempotency_key"),
    required("content", JSON),
    changing(required("status")),
    changing(optional("message_sequence", BigInteger)),
    created(),
    changing(optional("settled_at", Time)),
    Index("one_nudge_a_key", "invocation_id", "idempotency_key", unique=True),
)

deliveries = Table(
    "deliveries",
    metadata,
    key(),
    owner(index=True),
    required("invocation_id", index=True),
    required("app_id"),
    optional("tool_call_id"),
    optional("sequence", Integer),
    required("url"),
    required("body"),
    required("attempts", Integer),
    optional("last_error"),
    required("ready_at", Time),
    optional("due_at", Time),
    created(),
    Index("deliveries_due", "due_at"),
)


host_calls = Table(
    "host_calls",
    metadata,
    key(),
    owner(index=True),
    *(required(name) for name in ("invocation_id", "app_id", "agent_key", "tenant_key", "name")),
    required("is_open", Boolean),
    required("max_attempts", Integer),
    required("attempt", Integer),
    optional("claim_key"),
    optional("lease_seconds", Integer),
    optional("lease_expires_at", Time),
    partial("host_calls_on_offer", "app_id", "agent_key", "name", "id", where="is_open"),
    partial("host_calls_of_tenant", "app_id", "agent_key", "name", "tenant_key", "id", where="is_open"),
    partial("host_calls_leased", "lease_expires_at", where="is_open AND lease_expires_at IS NOT NULL"),
)

delegations = Table(
    "delegations",
    metadata,
    key(),
    owner(index=True),
    required("parent_id", index=True),
    optional("child_id"),
    optional("child_session_id"),
    required("news", BigInteger),
    optional("due_at", Time),
    Index("delegations_by_child", "child_session_id"),
    partial("delegations_due", "due_at", where="due_at IS NOT NULL"),
)

schedules = Table(
    "schedules",
    metadata,
    key(),
    *(required(name) for name in ("app_id", "tenant_key", "schedule_key", "key_id", "sealed")),
    optional("user_key"),
    required("timing", JSON),
    required("paused", Boolean),
    required("request", JSON),
    optional("next_at", Time),
    optional("due_at", Time),  # the same, or later while a process is seeing to it
    optional("last_outcome", JSON),
    optional("last_invocation_id"),
    required("version", BigInteger),
    created(),
    required("updated_at", Time),
    Index("one_schedule_a_key", "app_id", "schedule_key", "tenant_key", unique=True),
    Index("schedules_by_app", "app_id", "created_at", "id"),
    Index("schedules_by_tenant", "app_id", "tenant_key", "created_at", "id"),
    partial("schedules_due", "due_at", where="due_at IS NOT NULL"),
)

model_calls = Table(
    "model_calls",
    metadata,
    owner(index=True),
    required("app_id"),
    required("tenant_key"),
    required("provider"),
    required("model"),
    required("day", Date),
    *(required(name, Integer) for name in ("invocations", *TOKEN_COUNTS)),
    required("estimated_cost", Numeric),
    sa.Column("is_in_ledger", Boolean, server_default=sa.false()),  # or a trigger enters it, for the last release
    Index("model_calls_by_day", "app_id", "day"),
)

guests = Table(
    "guests", metadata, key("app_id"), key("tenant_key"), key("user_key"), owner(primary_key=True, index=True)
)

chats = Table(
    "chats", metadata, *(key(name) for name in ("chat_id", "agent_id", "tenant_key", "user_key")), owner(index=True)
)

client_tokens = Table(
    "client_tokens",
    metadata,
    key(),  # its digest
    *(required(name) for name in ("key_id", "app_id", "tenant_key", "user_key")),
    required("sealed"),  # its Grant, encrypted
    required("expires_at", Time, index=True),
    Index("client_tokens_by_user", "app_id", "tenant_key", "user_key"),
)


def entry_columns() -> list[sa.Column[Any]]:
    return [
        *(required(name) for name in ("id", "app_id", "tenant_key", "agent_key", "session_id", "provider", "model")),
        *(optional(name) for name in ("user_key", "invocation_id", "purpose", "credential_source")),
        required("occurred_at", Time),
        *(required(name, BigInteger) for name in (*TOKEN_COUNTS, "web_searches")),
        optional("estimated_cost_usd", Numeric),
        required("estimated", Boolean),
    ]


# Commits add to the inbox, which makes none wait for another. One statement at a time posts from it to the rest.
ledger_inbox = Table("ledger_inbox", metadata, *entry_columns(), sa.PrimaryKeyConstraint("app_id", "tenant_key", "id"))

ledger = Table(
    "ledger",
    metadata,
    *entry_columns(),
    required("position", BigInteger, sa.Identity()),
    sa.PrimaryKeyConstraint("id"),
    Index("ledger_by_app", "app_id", "position"),
    Index("ledger_by_tenant", "app_id", "tenant_key", "position"),
    partial("ledger_by_user", "app_id", "tenant_key", "user_key", where="user_key IS NOT NULL"),
)


KIND_OF_CALL = ("agent_key", "provider", "model", "credential_source")


def daily_totals(name: str, *finer: str) -> Table:
    """What is unknown is the empty string here."""
    return Table(
        name,
        metadata,
        *(key(column) for column in ("app_id", "tenant_key", *finer)),
        key("day", Date),
        key("kind", sa.LargeBinary),  # a digest of the next four, with which an index entry could be too long
        *(required(column) for column in KIND_OF_CALL),
        *(required(column, BigInteger) for column in ("calls", "unpriced_calls", *TOKEN_COUNTS, "web_searches")),
        required("estimated_cost_usd", Numeric),
        *(required(column, BigInteger) for column in ("first_position", "last_position")),
        Index(f"{name}_by_day", "app_id", "day"),
    )


tenant_days, user_days = daily_totals("tenant_days"), daily_totals("user_days", "user_key")

tries = Table(
    "tries", metadata, owner(primary_key=True), key("invocation_id"), key("started_at", Time), required("record", JSON)
)

media = Table("media", metadata, owner(primary_key=True), key("digest"), key("part", Integer), required("data"))

# A fork's media stay with a Session that has the bytes, which hands them on before it is erased.
media_links = Table(
    "media_links",
    metadata,
    owner(primary_key=True),
    key("digest"),
    required("holder_id", Text, sa.ForeignKey("sessions.id"), index=True),
)

forks = Table(
    "forks", metadata, key("source_id"), key("idempotency_key"), owner(index=True), required("fingerprint", JSON)
)

compactions = Table(
    "compactions", metadata, owner(primary_key=True), key("through_sequence", BigInteger), required("content", JSON)
)

# Its rows were copied into `compactions`. It stays for one release, because workers use it until they are replaced.
summaries = Table(
    "summaries", metadata, owner(primary_key=True), required("through_sequence", BigInteger), required("content", JSON)
)

discoveries = Table("discoveries", metadata, key("invocation_id"), owner(index=True), required("tools", JSON))
