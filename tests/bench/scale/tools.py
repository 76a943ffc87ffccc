"""What the measurements share."""

import asyncio
import json
import time
from statistics import median

import psutil

from tests.bench import adapter
from tests.bench.load import CALL, cpu_seconds


def script(*steps):
    return "@@" + json.dumps({"steps": steps})


def megabytes(system, name):
    root = psutil.Process(system.pids[name])
    return sum(process.memory_info().rss for process in [root, *root.children(recursive=True)]) / 2**20


async def many(count, work, at_once=32):
    limit = asyncio.Semaphore(at_once)

    async def one(index):
        async with limit:
            return await work(index)

    return await asyncio.gather(*map(one, range(count)))


async def until_none(system, status):
    while system.stack.sql("SELECT 1 FROM invocations WHERE status IN %s LIMIT 1", status):
        await asyncio.sleep(0.2)


async def park(system, load, count):
    paths = await many(count, lambda _: adapter.admit(load.http, load.url, script(CALL), tools=True))
    await until_none(system, ("queued", "running"))
    return paths


async def cpu_ms(system, work):
    before = sum(cpu_seconds(system.pids).values())
    await work
    return (sum(cpu_seconds(system.pids).values()) - before) * 1000


async def median_ms(work, times=30):
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        await work()
        taken.append((time.perf_counter() - start) * 1000)
    return round(median(taken), 1)
