"""Tool workers, and checks of schemas."""

import asyncio
import threading
import time
from datetime import date
from functools import partial
from statistics import median, quantiles

import aiohttp
from pydantic import BaseModel, create_model
from turnkeep_client import Client, Tool, ToolCall

from tests.bench import adapter
from tests.bench.load import CALL
from tests.bench.scale.conversations import MODEL, ms
from tests.bench.scale.tools import cpu_ms, park, script


async def claim(http, url, **members):
    async with http.post(
        f"{url}/v1/tool-calls/claim", json={"names": ["lookup"], "agent_key": "bench", **members}
    ) as reply:
        return (await reply.json())["items"]


async def tool_workers(system, load, idle=1000):
    """From the commit that parks a turn until a waiting claim has the call."""
    figures = {"idle_cpu_ms_a_second": {0: round(await cpu_ms(system, asyncio.sleep(10)) / 10, 1)}}
    headers = {"Authorization": f"Bearer {system.key}"}
    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as http:
        claims = [asyncio.create_task(claim(http, load.url, wait_seconds=30)) for _ in range(idle)]
        await asyncio.sleep(4)
        figures["idle_cpu_ms_a_second"][idle] = round(await cpu_ms(system, asyncio.sleep(10)) / 10, 1)
        delays, arrivals = [], asyncio.as_completed(claims)
        for _ in range(200):
            await adapter.admit(load.http, load.url, script(CALL), tools=True)
            [call], arrived_at = await next(arrivals), time.time()
            [(parked_at,)] = system.stack.sql("SELECT updated_at FROM invocations WHERE id = %s", call["invocation_id"])
            delays.append((arrived_at - parked_at.timestamp()) * 1000)
        for rest in arrivals:
            await rest
    figures |= {"delay_ms": round(median(delays), 1), "delay_p99_ms": round(quantiles(delays, n=100)[-1], 1)}
    await park(system, load, 20_000)
    client = Client(system.url, system.key)
    one = partial(client.claim_tool_calls, ["lookup"], agent_key="bench", limit=1)
    return figures | {"claim_among_20000_ms": median(ms(one) for _ in range(50))}


class Line(BaseModel):
    day: date | None
    amount: int | float


async def typed_turns(system, load):
    """Whole turns from the Python client, in ms."""
    client, stop = Client(system.url, system.key), threading.Event()

    def lookup(id: str, call: ToolCall) -> str:
        return "shipped"

    def extracting(hint, value):
        prompt = script({"tools": [{"name": "nvoken_submit_output", "input": value}]})
        return lambda: client.run(prompt, model=MODEL, output=hint)

    def served():
        client.start(calls, model=MODEL, tools=[Tool(lookup).declaration()], agent_key="served").answer(wait=True)

    line, calls = {"day": "2027-01-02", "amount": 1}, script(*[CALL] * 5, {"deltas": 1})
    wide = create_model("Wide", **{f"field_{n}": (Line, ...) for n in range(300)})
    pool = threading.Thread(target=client.serve, args=([lookup],), kwargs={"agent_key": "served", "stop": stop})
    pool.start()
    turns = {
        "plain": lambda: client.run("hello", model=MODEL),
        "extract_small": extracting(Line, line),
        "extract_300_fields": extracting(wide, dict.fromkeys(wide.model_fields, line)),
        "extract_2000_items": extracting(list[Line], {"value": [line] * 2000}),
        "five_local_calls": lambda: client.run(calls, model=MODEL, tools=[lookup]),
        "five_served_calls": served,
    }
    figures = {name: round(median(ms(turn) for _ in range(40)), 1) for name, turn in turns.items()}
    stop.set()
    pool.join()
    return figures
