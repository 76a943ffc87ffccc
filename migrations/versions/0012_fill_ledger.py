"""Fills the ledger, and lists the tenants that have keys. In a step of its own, that holds up no turn."""

from alembic import op

revision = "0012"
down_revision = "0011"

TOKENS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "reasoning_tokens")
COUNTS = ", ".join(TOKENS)

# A stored call names no turn, but a turn's first call is marked. So the calls between two marks are taken for a turn's,
# and are kept as its own only if their tokens add up to its usage.
ENTRIES = f"""
WITH marked AS (
    SELECT *, sum(invocations) OVER (PARTITION BY session_id ORDER BY day, xmin::text::bigint, ctid) AS place
    FROM model_calls WHERE is_in_ledger IS NULL
), calls AS (
    SELECT *, sum(input_tokens::bigint + output_tokens) OVER (PARTITION BY session_id, place) AS tokens FROM marked
), turns AS (
    SELECT id, session_id, key_source, created_at,
        row_number() OVER (PARTITION BY session_id ORDER BY first_sequence) AS place,
        (usage ->> 'input_tokens')::bigint + (usage ->> 'output_tokens')::bigint AS tokens
    FROM invocations WHERE usage IS NOT NULL
), payers AS (
    SELECT session_id, min(key_source) AS key_source FROM invocations
    GROUP BY session_id HAVING min(key_source) = max(key_source)
)
INSERT INTO ledger (
    id, occurred_at, app_id, tenant_key, user_key, agent_key, session_id, invocation_id, purpose, credential_source,
    provider, model, {COUNTS}, web_searches, estimated_cost_usd, estimated
)
SELECT 'usge_' || replace(gen_random_uuid()::text, '-', ''),
    greatest(day::timestamp AT TIME ZONE 'UTC', turns.created_at) AS occurred_at,
    calls.app_id, calls.tenant_key, user_key, agent_key, calls.session_id, turns.id,
    CASE WHEN turns.id IS NOT NULL THEN 'turn' END, coalesce(turns.key_source, payers.key_source),
    provider, model, {COUNTS}, 0, nullif(estimated_cost, 0), false
FROM calls JOIN sessions ON sessions.id = calls.session_id JOIN agents ON agents.id = agent_id
LEFT JOIN turns ON (turns.session_id, turns.place, turns.tokens) = (calls.session_id, calls.place, calls.tokens)
    AND turns.created_at < (day + 1)::timestamp AT TIME ZONE 'UTC'
LEFT JOIN payers ON payers.session_id = calls.session_id
ORDER BY occurred_at
"""
TOTALS = f"""
INSERT INTO {{table}} (
    app_id, tenant_key, {{user_column}} day, agent_key, provider, model, credential_source, calls, unpriced_calls,
    {COUNTS}, web_searches, estimated_cost_usd, first_position, last_position, kind
)
SELECT app_id, tenant_key, {{user}} (occurred_at AT TIME ZONE 'UTC')::date AS day, agent_key, provider, model,
    coalesce(credential_source, ''), count(*), count(*) - count(estimated_cost_usd),
    {", ".join(f"sum({name})" for name in TOKENS)}, 0, coalesce(sum(estimated_cost_usd), 0),
    min(position), max(position),
    sha256(convert_to(ARRAY[agent_key, provider, model, coalesce(credential_source, '')]::text, 'UTF8'))
FROM ledger GROUP BY app_id, tenant_key, {{user}} day, agent_key, provider, model, credential_source
"""
TENANTS = """
INSERT INTO tenants (app_id, tenant_key)
SELECT app_id, tenant_key FROM api_keys WHERE tenant_key <> ''
UNION SELECT app_id, tenant_key FROM provider_keys WHERE tenant_key <> ''
"""


def upgrade() -> None:
    op.execute(ENTRIES)
    op.execute(TOTALS.format(table="tenant_days", user_column="", user=""))
    op.execute(TOTALS.format(table="user_days", user_column="user_key,", user="coalesce(user_key, ''),"))
    op.execute(TENANTS)
    op.create_index("api_keys_by_app", "api_keys", ["app_id", "created_at", "id"])  # last, since it holds up new keys
