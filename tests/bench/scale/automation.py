"""Delegation and schedules."""

import asyncio
import time
from datetime import UTC, datetime
from statistics import median

from turnkeep_client import AgentTool, Client

from tests.bench.scale.conversations import MODEL, ms
from tests.bench.scale.tools import cpu_ms
from tests.delegation.support import DONE, asking
from tests.support.api import script_text
from tests.support.stack import eventually

COPIES = """
INSERT INTO schedules SELECT (json_populate_record(s, json_build_object('id', id || n, 'schedule_key', 'copy' || n))).*
FROM schedules s, generate_series(1, %s) n WHERE schedule_key = 'nightly'
"""
LATENESS = """
SELECT extract(epoch FROM max(created_at - (schedule->>'fired_at')::timestamptz))::float, count(*)
FROM invocations WHERE tenant_key = %s AND schedule IS NOT NULL
"""


async def delegation(system, load):
    """Whole trees from the Python client, in ms."""
    client, leaf = Client(system.url, system.key), AgentTool("helper", "Helps.", model=MODEL)
    deep = AgentTool("helper", "Asks.", model=MODEL, tools=[AgentTool("helper", "Asks.", model=MODEL, tools=[leaf])])

    def asks(*tasks):
        return script_text(steps=[asking(*tasks), DONE])

    def tree(prompt, tool, times):
        return round(median(ms(lambda: client.run(prompt, model=MODEL, tools=[tool])) for _ in range(times)))

    wide = {f"{count}_children": tree(asks(*["hi"] * count), leaf, 5 + 30 // count) for count in (1, 3, 30, 250)}
    return wide | {"three_deep": tree(asks(asks(asks("hi"))), deep, 20)}


async def schedules(system, load, stored=100_000, due=10_000):
    client, sql = Client(system.url, system.key), system.stack.sql

    def put(key, tenant, **timing):
        return client.schedule(key, "hi", model=MODEL, tenant_key=tenant, **timing or {"cron": "0 0 29 2 *"})

    async def idle():
        return round(await cpu_ms(system, asyncio.sleep(10)) / 10, 1)

    figures = {"idle_cpu_ms_a_second": {0: await idle()}}
    put("nightly", "crowd"), sql(COPIES, stored), sql("VACUUM ANALYZE schedules"), sql("CHECKPOINT")
    figures["idle_cpu_ms_a_second"][stored] = await idle()
    figures["put_ms"] = median(ms(lambda n=n: put(f"more{n}", "crowd")) for n in range(50))
    figures["page_ms"] = median(ms(client.list_schedules().page) for _ in range(20))
    sql("UPDATE schedules SET next_at = now(), due_at = now() WHERE id IN (SELECT id FROM schedules LIMIT %s)", due)
    turns, reaps = [], []
    while sql(LATENESS, "crowd")[0][1] < due:
        put(f"other{len(turns)}", "other", at=datetime.now(UTC))
        turns.append(ms(lambda: client.run("hi", model=MODEL, tenant_key="other")))
        reaps.append(_reaper_delay(client))
    return figures | {
        "last_of_the_crowd_s": round(sql(LATENESS, "crowd")[0][0], 1),
        "another_tenants_latest_firing_s": round(sql(LATENESS, "other")[0][0], 1),
        "another_tenants_turn_ms": {"median": median(turns), "slowest": max(turns)},
        "reapers_longest_delay_s": round(max(reaps), 1),
    }


def _reaper_delay(client):
    lookup = {"name": "lookup", "description": "Looks.", "mode": "host", "input_schema": {"type": "object"}}
    prompt = script_text(steps=[{"tools": [{"name": "lookup", "input": {}}]}])
    turn = client.start(prompt, model=MODEL, tools=[lookup], tenant_key="other", limits={"waiting_timeout_seconds": 1})
    deadline = eventually(lambda: (read := turn.get()).status == "waiting" and read.deadline_at)
    time.sleep(1)
    return (turn.result().invocation.ended_at - deadline).total_seconds()
