import asyncio
import base64
import json
import socket

from tests.bench import adapter
from tests.bench.load import cpu_seconds, quantile
from tests.bench.scale.tools import many, megabytes, park, script, until_none
from tests.support.api import turn_body


async def idle_streams(system, load, count=10_000, seconds=45):
    """Each on a parked turn of its own."""

    async def listen(index):
        reply = await load.http.get(f"{paths[index]}/stream", timeout=None)
        await reply.content.readuntil(b"}\n\n")
        return reply

    paths = await park(system, load, count)
    before = megabytes(system, "serve")
    replies = await many(count, listen)
    start = cpu_seconds(system.pids)
    await asyncio.sleep(seconds)
    end = cpu_seconds(system.pids)
    assert not any(reply.closed for reply in replies)
    [(connections,)] = system.stack.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'turnkeep'")
    return {
        "kb_each": round((megabytes(system, "serve") - before) * 1024 / count, 1),
        "percent_of_a_core": {name: round((end[name] - start[name]) * 100 / seconds, 1) for name in end},
        "postgres_connections": connections,
    }


async def deaf_listener(system, load, listeners=20):
    """Listeners that read nothing of a 10 MB answer until it is nearly over."""
    path = await adapter.admit(load.http, load.url, script({"deltas": 600_000, "ttft_ms": 500}))
    head = f"GET {path.removeprefix(load.url)}/stream HTTP/1.0\r\nAuthorization: Bearer {system.key}\r\n\r\n"
    before, peak = megabytes(system, "serve"), 0
    connections = [socket.create_connection(("127.0.0.1", system.stack.ports["serve"])) for _ in range(listeners)]
    for connection in connections:
        connection.sendall(head.encode())
    finished = asyncio.create_task(until_none(system, ("queued", "running")))
    while not finished.done():
        peak = max(peak, megabytes(system, "serve"))
        await asyncio.sleep(0.1)
    heard = connections[0].makefile("rb").read()
    return {
        "listeners": listeners,
        "api_growth_mb": round(peak - before),
        "resynced": b"event: stream.resync" in heard,
        "got_result": b"event: invocation.result" in heard,
    }


async def large_upload(system, load):
    """The lag of 20 streams while the largest document is admitted and sent to the model, three times."""
    data = base64.b64encode(b"%PDF-" + bytes(range(256)) * 65_535).decode()
    block = {"type": "document", "source": {"media_type": "application/pdf", "data": data}}
    system.stack.directory.joinpath("large").write_text(json.dumps(turn_body([block], idempotency_key="KEY")))

    async def upload():
        for number in range(3):
            await asyncio.sleep(0.5)
            command = (
                f"sed s/KEY/{number}/ {system.stack.directory}/large | curl -sfo /dev/null {load.url}/v1/invocations"
                f" -H 'Authorization: Bearer {system.key}' -H 'Content-Type: application/json' --data-binary @-"
            )
            assert await (await asyncio.create_subprocess_shell(command)).wait() == 0

    await asyncio.gather(upload(), *(load.one({"deltas": 400, "gap_ms": 20}) for _ in range(20)))
    return {f"lag_p{percent}_ms": round(quantile(load.lag_ms, percent)) for percent in (50, 99, 100)}


async def api_processes(system, load):
    """CPU in all of the API for a delta, in microseconds, with 100 streams on the first process."""
    figures, names = {}, ["serve"]
    for count in (1, 8):
        system.stack.start(*(more := [f"serve{number}" for number in range(len(names) + 1, count + 1)]))
        names += more
        for name in names:  # a process listens before it has finished starting
            await (await load.http.get(f"{system.stack.url(name)}/readyz")).read()
        pids = {name: system.stack.processes[name].pid for name in names}
        before = sum(cpu_seconds(pids).values())
        await load.streams(100)
        figures[count] = round((sum(cpu_seconds(pids).values()) - before) * 1e6 / (100 * 500), 1)
    return figures
