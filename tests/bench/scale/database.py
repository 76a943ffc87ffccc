import asyncio

from models.storage import tables
from tests.bench import adapter
from tests.bench.load import CALL
from tests.bench.scale.tools import cpu_ms, many, median_ms, park, script
from tests.support.api import LOOKUP, turn_body

# Copies keep the shape of an ID, and spread over 30 days, 1,000 tenants and 10,000 users.
OWN_ID = "overlay({} placing lpad(to_hex(n), 8, '0') from 6)"
COPIED = {
    **{name: OWN_ID.format(name) for name in ("id", "session_id", "invocation_id")},
    "tenant_key": "'tenant-' || n %% 1000",
    "user_key": "'user-' || n %% 10000",
    "session_key": "'copy-' || n",
    "idempotency_key": "idempotency_key || n",
    "created_at": "created_at - n * interval '51 s'",
    "day": "day - n %% 30",
}


def copy_session(system, session_id, copies):
    for table in (tables.sessions, tables.invocations, tables.messages, tables.transitions, tables.model_calls):
        names = [column.name for column in table.c if not column.computed]
        values = ", ".join(COPIED.get(name, name) for name in names)
        owner = "id" if table is tables.sessions else "session_id"
        source = f"FROM {table.name}, generate_series(1, %s) n WHERE {owner} = %s"
        system.stack.sql(f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {values} {source}", copies, session_id)
    system.stack.sql("VACUUM ANALYZE")
    system.stack.sql("CHECKPOINT")


async def call(load, method, path, body=None):
    async with load.http.request(method, load.url + path.removeprefix(load.url), json=body) as reply:
        assert reply.ok, await reply.text()
        return await reply.read() and reply.content_type == "application/json" and await reply.json()


async def parked_turns(system, load, count=100_000):
    async def cost():
        load.reset()
        busy = await cpu_ms(system, load.turns()) / len(load.previewed)
        return {
            "cpu_ms_a_turn": round(busy, 2),
            "idle_cpu_ms_a_second": round(await cpu_ms(system, asyncio.sleep(10)) / 10, 1),
        }

    [path] = await park(system, load, 1)
    before = await cost()
    copy_session(system, (await call(load, "GET", path))["session_id"], count)
    return {"none parked": before, f"{count} parked": await cost()}


async def million_messages(system, load):
    """Median milliseconds, with just enough rows to fill each page and then with a million messages more."""
    keys = {"tenant_key": "tenant-7", "user_key": "user-7"}
    await many(100, lambda _: load.one({"deltas": 5}, **keys))
    await load.history(turns=50)
    for _ in range(10):
        await load.one({"deltas": 60}, session="copied")
    [long], [copied] = [
        (await call(load, "GET", f"/v1/sessions?session_key={key}"))["items"] for key in (load.session, "copied")
    ]
    filters = ["", "?tenant_key=tenant-7", "?user_key=user-7", "?agent_key=bench", "?default_tenant=true"]
    paths = [f"/v1/{kind}{query}" for kind in ("invocations", "sessions") for query in filters]
    paths += [
        f"/v1/invocations?{query}"
        for query in ("status=failed", "status=completed&status=failed", f"session_id={long['id']}")
    ]
    paths += ["/v1/sessions?session_key=copied", "/v1/agents", "/v1/usage/daily"]
    paths += [f"/v1/sessions/{long['id']}{part}" for part in ("", "/messages", "/transcript")]

    async def timings():
        taken = {
            path.replace(long["id"], "ID"): await median_ms(lambda path=path: call(load, "GET", path)) for path in paths
        }
        return taken | {
            "admission": await median_ms(
                lambda: adapter.admit(load.http, load.url, script({"deltas": 1, "ttft_ms": 500}))
            )
        }

    small = await timings()
    copy_session(system, copied["id"], 50_000)
    return {name: f"{small[name]} -> {large}" for name, large in (await timings()).items()}


async def operations(system, load):
    """Median milliseconds of each write and single read, on a small input and on one near its limit."""
    results = {}
    for size, words, tools in (("small", "hi", 1), ("large", "word " * 50_000, 32)):
        properties = {f"p{n}": {"type": "string", "pattern": "^[a-z]+$"} for n in range(tools * 10)}
        spec = {
            "tools": [
                LOOKUP | {"name": f"lookup{n or ''}", "input_schema": {"type": "object", "properties": properties}}
                for n in range(tools)
            ]
        }
        turns = []

        async def admit(spec=spec, words=words, turns=turns):
            turns.append(await call(load, "POST", "/v1/invocations", turn_body(f"{words} {script(CALL)}", spec=spec)))

        results[f"admit, {size}"] = await median_ms(admit)
        await park(system, load, 0)
        for ack in turns:
            ack["call"] = (await call(load, "GET", f"/v1/invocations/{ack['invocation_id']}"))["pending_tool_calls"][0][
                "id"
            ]
        turn, session = "/v1/invocations/{invocation_id}", "/v1/sessions/{session_id}"
        for method, path, body in (
            ("GET", turn, None),
            ("GET", f"{turn}/result", None),
            ("POST", f"{turn}/nudge", lambda _, words=words: {"content": words}),
            ("GET", f"{turn}/pending-inputs", None),
            (
                "POST",
                f"{turn}/tool-results",
                lambda ack, words=words: {"results": [{"tool_call_id": ack["call"], "content": words}]},
            ),
            ("POST", f"{turn}/cancel", None),
            ("GET", f"{turn}/stream", None),
            ("PATCH", session, lambda _: {"metadata": {"a": "b"}}),
            ("DELETE", session, None),
            ("GET", "/v1/models", None),
        ):
            each = iter(turns)

            async def one(method=method, path=path, body=body, each=each):
                ack = next(each)
                await call(load, method, path.format(**ack), body and body(ack))

            results[f"{method} {path}, {size}"] = await median_ms(one)
    return results
