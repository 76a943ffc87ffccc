import time

from tests.bench import adapter
from tests.bench.load import CALL
from tests.bench.scale.tools import many, megabytes, script


async def fairness(system, load, queued=2000):
    """One tenant floods the worker with long turns. How long until another tenant's first delta?"""
    slow = script({"deltas": 2, "gap_ms": 60_000})
    count = 0
    while count < queued:
        await many(500, lambda _: adapter.admit(load.http, load.url, slow, tenant_key="busy"))
        [(count,)] = system.stack.sql("SELECT count(*) FROM invocations WHERE status = 'queued'")
    end = time.monotonic() + 25  # long enough for their wake-ups to be resent twice
    while time.monotonic() < end:
        await load.one({"deltas": 1, "ttft_ms": 20}, tenant_key="quiet")
    return {"queued": count, "slowest_first_delta_ms": round(max(load.first_ms))}


async def iterations(system, load):
    """The time of a tool round trip, early and late in a turn of 55."""
    early, late = [], []
    for _ in range(5):
        marks = []
        await load.turn(
            load.http,
            load.url,
            script(*[CALL | {"deltas": 1}] * 55, {"deltas": 1}),
            lambda _, marks=marks: marks.append(time.perf_counter()),
            tools=True,
        )
        early.append((marks[6] - marks[1]) * 200)
        late.append((marks[52] - marks[47]) * 200)
    return {"early_ms": round(sorted(early)[2], 1), "fiftieth_ms": round(sorted(late)[2], 1)}


async def memory(system, load, total=100_000):
    sizes = {}
    for done in range(total // 10, total + 1, total // 10):
        await many(total // 10, lambda _: load.one({"deltas": 20}))
        load.reset()
        sizes[done] = " ".join(f"{name} {megabytes(system, name):.0f} MB" for name in ("serve", "worker", "redis"))
    return sizes
