"""Conversations that are erased while a turn of theirs is under way, for as long as the faults last."""

import asyncio
import random
from itertools import count, cycle

from tests.chaos import plans
from tests.chaos.client import PATIENCE_SECONDS
from tests.chaos.records import Erasure

MARK, PAUSE_SECONDS = "forget-me-", 0.5
KINDS = dict.fromkeys(("plain", "callback", "approval", "delegate", "fetch", "mcp"), 1)
TRACES = f"SELECT DISTINCT (regexp_matches(t::text, '{MARK}[0-9]+', 'g'))[1] FROM {{table}} t WHERE t::text LIKE %s"


async def keep_erasing(host, receiver, seed, pace):
    chance, done = random.Random(seed), []
    for number, how in zip(count(), cycle(["user", "session", "tenant"])):
        if pace.is_over:
            return done
        done.append(erasure := Erasure(f"{MARK}{number}", how))
        [plan, *_] = plans.conversation(seed, erasure.mark, receiver, KINDS)
        whose = {"tenant_key": f"tenant{number}", "user_key": "ann"}
        async with asyncio.timeout(PATIENCE_SECONDS):
            # Made apart, so that an admission which a partition delivers late cannot make it again.
            session = await host.call("POST", "/v1/sessions", whose | {"agent_key": "agent", "session_key": "doomed"})
            request = plan.request(None, receiver, session_id=session["id"])
            request["spec"]["instructions"] = erasure.mark
            await host.call("POST", "/v1/invocations", request)
            await asyncio.sleep(chance.uniform(0, PAUSE_SECONDS))
            await _erase(host, erasure, session["id"], whose)


async def _erase(host, erasure, session_id, whose):
    if erasure.how == "session":
        return await host.call("DELETE", f"/v1/sessions/{session_id}", may_refuse=["not_found"])
    if erasure.how == "tenant":
        del whose["user_key"]
    begun = await host.call("POST", "/v1/erasures", whose | {"idempotency_key": whose["tenant_key"]})
    while (await host.call("GET", f"/v1/erasures/{begun['id']}"))["status"] != "completed":
        await asyncio.sleep(PAUSE_SECONDS / 2)


def look_for_traces(stack, erasures):
    by_mark = {erasure.mark: erasure for erasure in erasures}
    for (table,) in stack.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        for (mark,) in stack.sql(TRACES.format(table=table), f"%{MARK}%"):
            by_mark[mark].left_in.append(table)
