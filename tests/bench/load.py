"""The timed workloads, the same for every system. Each checks its answers and sums CPU over all server processes."""

import asyncio
import json
import time
import uuid
from contextlib import suppress

import aiohttp
import psutil

CALL = {"tools": [{"name": "lookup", "input": {"id": "o-1"}}]}
PROVIDER_WAIT_MS = 50
STAMP_DIGITS = 16
INPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "description": "The ID of the record, as the customer gave it."},
        "status": {"type": "string", "enum": ["open", "paid", "shipped", "returned"]},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100, "description": "The most rows to return."},
        "fields": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["id"],
}
TOOLS = [
    {"name": name, "description": f"Runs {name} on the shop's records. " * 5, "input_schema": INPUT_SCHEMA}
    for name in ("lookup", *(f"tool_{number}" for number in range(19)))
]


def cpu_seconds(pids):
    """Of each process, with its descendants living and dead."""
    totals = dict.fromkeys(pids, 0.0)
    for name, pid in pids.items():
        for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                totals[name] += sum(process.cpu_times()[:4])
    return totals


def quantile(values, percent):
    return sorted(values)[min(len(values) - 1, len(values) * percent // 100)] if values else float("nan")


async def closed_loop(clients, seconds, one):
    deadline = time.monotonic() + seconds

    async def client():
        while time.monotonic() < deadline:
            await one()

    await asyncio.gather(*(client() for _ in range(clients)))


class Load:
    """`turn` is a system's adapter: it runs one durable, streamed turn and returns its final text."""

    def __init__(self, turn, http, url):
        self.turn, self.http, self.url, self.session = turn, http, url, uuid.uuid4().hex
        self.reset()

    def reset(self):
        self.first_ms, self.lag_ms, self.previewed = [], [], []

    async def one(self, *steps, **options):
        start, seen = time.time(), []

        def on_text(text):
            now = time.time()
            if not seen:
                self.first_ms.append((now - start) * 1000)
            stamps = [int(word) for word in text.split() if len(word) == STAMP_DIGITS]
            seen.extend(stamps)
            self.lag_ms.extend(now * 1000 - stamp / 1000 for stamp in stamps)

        text = await self.turn(self.http, self.url, "@@" + json.dumps({"steps": steps}), on_text, **options)
        assert len(text.split()) == steps[-1]["deltas"], text
        self.previewed.append(len(seen) / steps[-1]["deltas"])

    async def turns(self, clients=32, seconds=10):
        """Short turns; the provider answers at once."""
        await closed_loop(clients, seconds, lambda: self.one({"deltas": 20}))

    async def latency(self, clients=1):
        await closed_loop(clients, 8, lambda: self.one({"deltas": 20, "ttft_ms": PROVIDER_WAIT_MS}))

    async def tools(self, clients=16):
        """Five host-tool round trips a turn."""
        await closed_loop(clients, 10, lambda: self.one(*[CALL] * 5, {"deltas": 20}, tools=True))

    distant = latency

    async def realistic(self, clients=16):
        """Twenty tools, of which one is called, and 8 KB of instructions that differ each time."""

        async def one():
            instructions = f"The customer is {uuid.uuid4().hex}. " + "Be brief, and kind. " * 400
            await self.one(CALL, {"deltas": 60}, given={"instructions": instructions, "tools": TOOLS})

        await closed_loop(clients, 10, one)

    async def history(self, _earlier=None, turns=50):
        for _ in range(turns):
            await self.one({"deltas": 60}, session=self.session)

    async def streams(self, count=200):
        """Turns of 50 deltas a second for 10 s, started over 5 s."""

        async def late(index):
            await asyncio.sleep(5 * index / count)
            await self.one({"deltas": 500, "gap_ms": 20, "ttft_ms": 300})

        await asyncio.gather(*map(late, range(count)))


def http_session(key):
    timeout, headers = aiohttp.ClientTimeout(total=180), {"authorization": f"Bearer {key}"}
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=timeout, headers=headers)


async def measure(system, workload):
    """`workload` is a name, or a name and a size, as in `streams:50`."""
    name, *size = workload.split(":")
    async with http_session(system.key) as http:
        load = Load(system.turn, http, system.url)
        await load.turns(4, 1.5)
        if name == "history":
            await load.history(turns=int(size[0]) if size else 100)
        load.reset()
        before, start = cpu_seconds(system.pids), time.monotonic()
        await getattr(load, name)(*map(int, size))
        seconds, after, count = time.monotonic() - start, cpu_seconds(system.pids), len(load.previewed)
    by_process = {process: round((after[process] - before[process]) * 1000 / count, 2) for process in after}
    return {
        "cpu_ms": round(sum(by_process.values()), 2),
        "turns_per_s": round(count / seconds, 1),
        "added_ms": round(quantile(load.first_ms, 50) - PROVIDER_WAIT_MS, 2)
        if name in ("latency", "distant")
        else None,
        "lag_p99_ms": round(quantile(load.lag_ms, 99), 1),
        "previewed": round(sum(load.previewed) / count, 3),
        "by_process": by_process,
    }
