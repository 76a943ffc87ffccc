"""The ledger, caps, export and erasure."""

import asyncio
import time
from functools import partial

from turnkeep_client import Client

from tests.bench.scale.conversations import MODEL, ms, stored
from tests.bench.scale.database import call, copy_session
from tests.bench.scale.inputs import watched
from tests.bench.scale.tools import cpu_ms, median_ms
from tests.conversations.support import IMAGE

# December 2026. A user has conversations of ten calls; there are 1,000 tenants, 100,000 users, 3 agents and 3 models.
CALLS = """
INSERT INTO ledger_inbox (
    id, occurred_at, app_id, tenant_key, user_key, agent_key, session_id, invocation_id, purpose, credential_source,
    provider, model, input_tokens, output_tokens, cache_creation_input_tokens, cache_read_input_tokens,
    reasoning_tokens, web_searches, estimated_cost_usd, estimated
)
SELECT 'usge_' || md5(n::text), '2026-12-01Z'::timestamptz + interval '31 days' * n / %s, apps.id,
    'tenant-' || chat %% 1000, 'user-' || chat %% 100000, 'agent-' || chat %% 3, 'sesn_' || md5(chat::text),
    'invk_' || md5(n::text), 'turn', 'platform', 'anthropic', 'model-' || chat / 7 %% 3, n %% 9000, n %% 700,
    0, 0, 0, 0, n %% 9000 * 0.000003, false
FROM apps, generate_series(%s, %s) n, abs(hashint4(n / 10)::bigint) chat
"""
MONTH = "start_date=2026-12-01&end_date=2026-12-31"


def admin_of(system):
    return Client(system.url, system.stack.cli("keys", "create", "--app", "bench", "--profile", "admin"))


def erase(client, tenant_key):
    erasure = client.create_erasure(tenant_key=tenant_key)
    while client.get_erasure(erasure.id).status != "completed":
        time.sleep(0.05)


async def download(load, path):
    async with load.http.get(load.url + path) as reply:
        return f"{sum([len(chunk) async for chunk in reply.content.iter_any()]) >> 20} MB"


async def ledger(system, load, rows=10_000_000, step=50_000):
    """The rows are posted as real ones are. Median milliseconds."""
    began_at = time.monotonic()
    for first in range(0, rows, step):
        system.stack.sql(CALLS, rows, first, first + step - 1)
        await call(load, "GET", "/v1/usage/records?limit=1")
    figures = {"entered_and_posted_a_second": round(rows / (time.monotonic() - began_at))}
    system.stack.sql("VACUUM ANALYZE")
    system.stack.sql("CHECKPOINT")
    groups = ("", "tenant_key", "day", "tenant_key,model", "tenant_key,day", "user_key", "tenant_key,user_key")
    paths = [f"usage/summary?{MONTH}&group_by={group}" for group in groups]
    paths += [f"usage/summary?{MONTH}&group_by=user_key,model&tenant_key=tenant-7", "tenants", "tenants/tenant-7"]
    filters = ("", "tenant_key=tenant-7", "user_key=user-7", "tenant_key=tenant-7&user_key=user-7")
    paths += [f"usage/records?{query}" for query in (*filters, "start_date=2026-12-30&end_date=2026-12-31")]
    for path in paths:
        figures[path] = await median_ms(partial(call, load, "GET", f"/v1/{path}"), 5)
    day = "/v1/usage/records?format=csv&start_date=2026-12-09&end_date=2026-12-09"
    return figures | {"a day as CSV": await watched(system, load, download(load, day))}


async def caps(system, load):
    """Short turns of one tenant, 200 at once."""
    client, figures = admin_of(system), {}

    async def busy():
        await asyncio.gather(*(one_after_another() for _ in range(200)))

    async def one_after_another():
        for _ in range(10):
            await load.one({"deltas": 20}, tenant_key="acme")

    for name, cap in [("no cap", None), ("capped", {"usd": 1e6, "period": "month"})] * 2:
        client.update_tenant("acme", spend_cap=cap)
        figures.setdefault(f"cpu_ms_a_turn, {name}", []).append(round(await cpu_ms(system, busy()) / 2000, 2))
    return figures


async def export_and_erasure(system, load):
    client, figures = admin_of(system), {}
    for user, count in (("small", 10_000), ("large", 300_000)):
        client.import_messages([{"role": "user", "content": [IMAGE]}, *stored(count)], tenant_key="long", user_key=user)
        path = f"/v1/export?tenant_key=long&user_key={user}"
        figures[f"export of {count} messages"] = await watched(system, load, download(load, path))
    for _ in range(5):
        chat = client.run("hello", model=MODEL, session_key="copied").invocation.session_id
    copy_session(system, chat, 20_000)
    for table in ("sessions", "invocations"):
        system.stack.sql(f"UPDATE {table} SET tenant_key = 'wide' WHERE tenant_key LIKE 'tenant-%'")
    figures["export of 20,000 Sessions"] = await watched(system, load, download(load, "/v1/export?tenant_key=wide"))
    other = Client(system.url, system.stack.cli("keys", "create", "--app", "other"))
    lines = list(client.export_sessions(user_key="user-7")) + list(client.export_sessions(user_key="small"))
    figures["import of 10,000 messages, ms"] = ms(partial(other.import_export, lines))
    for tenant in ("long", "wide"):
        figures[f"erasure, {tenant}, ms"] = ms(partial(erase, client, tenant))
    return figures
