"""Costly inputs. A stall is the CPU time that the API spends while a bystander's request waits."""

import asyncio
import base64
import json
import time
from contextlib import suppress

import psutil

from tests.bench.load import CALL
from tests.bench.scale.tools import script, until_none
from tests.support.api import LOOKUP, turn_body

PDF = {"type": "document", "source": {"media_type": "application/pdf", "data": base64.b64encode(b"%PDF-").decode()}}


def head(path, key, framing="", method="POST", close=True):
    lines = [f"{method} {path} HTTP/1.1", "Host: x", f"Authorization: Bearer {key}", "Content-Type: application/json"]
    return "\r\n".join(filter(None, [*lines, framing, close and "Connection: close"])).encode() + b"\r\n\r\n"


def post(key, body):
    data = json.dumps(body, separators=(",", ":")).encode()
    return head("/v1/invocations", key, f"Content-Length: {len(data)}") + data


async def exchange(system, *pieces):
    """The status, and how much came with it."""
    reader, writer = await asyncio.open_connection("127.0.0.1", system.stack.ports["serve"])

    async def send():
        with suppress(OSError, RuntimeError):
            for piece in pieces:
                writer.write(piece)
                await writer.drain()

    sending, status, size = asyncio.create_task(send()), await reader.readline(), 0
    with suppress(OSError):
        while chunk := await reader.read(1 << 20):
            size += len(chunk)
    await sending
    writer.close()
    return f"{status[9:12].decode()}, {size >> 10} KiB"


async def watched(system, load, work):
    [server] = psutil.Process(system.pids["serve"]).children()
    before, growth, stall, began_at = server.memory_info().rss, 0, 0, time.monotonic()
    task = asyncio.ensure_future(work)
    while not task.done():
        start = sum(server.cpu_times()[:2])
        await (await load.http.get(f"{load.url}/healthz")).read()
        stall = max(stall, sum(server.cpu_times()[:2]) - start)
        growth = max(growth, server.memory_info().rss - before)
    return f"{task.result()}: stall {stall * 1000:.0f} ms, {growth >> 20} MB, {time.monotonic() - began_at:.1f} s"


def with_schemas(properties_of, count=30):
    schemas = ({"type": "object", "properties": properties_of(index)} for index in range(count))
    tools = [LOOKUP | {"name": f"t{index}", "input_schema": schema} for index, schema in enumerate(schemas)]
    return turn_body(spec={"tools": tools})


def with_patterns(form, count, tools=30):
    return with_schemas(
        lambda tool: {f"{n}": {"type": "string", "pattern": f"{form}{tool}x{n}$"} for n in range(count)}, tools
    )


async def costly_requests(system, load):
    system.stack.kill("worker")  # only their admission is measured
    key, last = system.key, head("/healthz", "", method="GET")
    bodies = {
        "large_patterns": with_patterns(r"^\p{L}{1,60}", 20),
        "small_patterns": with_patterns(r"^\p{L}{1,4}", 300),
        "folded_pattern": with_patterns("(?i)" + r"\p{Any}" * 140, 1, 1),
        "many_properties": with_schemas(lambda tool: {f"{tool}.{n}": {"type": "null"} for n in range(1250)}),
        "long_enums": with_schemas(
            lambda tool: {f"{tool}": {"type": "array", "items": {"type": "null"}, "enum": [[]] * 10_000}}
        ),
        "huge_floats": with_schemas(lambda tool: {f"{tool}": {"type": "number", "enum": [1e308] * 4500}}),
        "huge_integers": with_schemas(lambda tool: {f"{tool}": {"type": "number", "enum": [10**4200] * 7}}),
        "unknown_members": turn_body() | {f"{n:x}": 0 for n in range(100_000)},
        "empty_arrays": turn_body() | {"x": [[]] * 340_000},
        "text_beside_media": turn_body([PDF, {"type": "text", "text": "word " * 4_800_000}]),
    }
    cases = {name: [post(key, body)] for name, body in bodies.items()} | {
        "no_key": [
            head("/v1/sessions", "", f"Content-Length: {220 << 20}", close=False),
            *[bytes(1 << 20)] * 220,
            last,
        ],
        "tiny_chunks": [head("/v1/sessions", key, "Transfer-Encoding: chunked"), b"1\r\n \r\n" * 900_000, b"0\r\n\r\n"],
        "pipelined": [head("/v1/identity", "", method="GET", close=False) * 10_000, last],
        "large_headers": [head("/healthz", "", "\r\n".join(f"X-{n}: {'a' * 65_000}" for n in range(90)), "GET")],
        "long_accept": [
            post(key, turn_body()).replace(
                b"Host:", b"Accept: %bevent-stream,*/*;q=0.5,application/json\r\nHost:" % (b"a/b," * 16_000)
            )
        ],
        "long_content_type": [post(key, turn_body()).replace(b"/json", b"/json" + b";a=b" * 16_000)],
        "long_query": [head("/v1/invocations?" + "status=queued&" * 570, key, method="GET")],
    }
    return {name: await watched(system, load, exchange(system, *pieces)) for name, pieces in cases.items()}


async def stalled_uploads(system, load, count=2000):
    async def stall():
        connections = []
        for _ in range(count):
            connections.append(await asyncio.open_connection("127.0.0.1", system.stack.ports["serve"]))
            connections[-1][1].write(upload)
        await asyncio.sleep(3)
        return len(connections)

    upload = head("/v1/sessions", system.key, "Content-Length: 1000000") + bytes(900 << 10)
    return await watched(system, load, stall())


async def large_reads(system, load, count=200):
    """Of one turn with 200 messages of 1 MB."""
    admitted = await load.http.post(
        f"{load.url}/v1/invocations", json=turn_body(script(CALL), spec={"tools": [LOOKUP]})
    )
    ids = await admitted.json()
    turn, session = f"/v1/invocations/{ids['invocation_id']}", f"/v1/sessions/{ids['session_id']}"
    await until_none(system, ("queued", "running"))
    await load.http.post(f"{load.url}{turn}/cancel")
    system.stack.sql(
        """WITH grown AS (UPDATE invocations SET last_sequence = last_sequence + %s WHERE id = %s RETURNING *),
        moved AS (UPDATE sessions SET sequence = last_sequence FROM grown WHERE sessions.id = session_id)
        INSERT INTO messages (session_id, sequence, id, invocation_id, role, content, is_answer, omitted, created_at)
        SELECT session_id, last_sequence - n + 1, 'smsg_' || n, id, 'assistant', %s, false, false, now()
        FROM grown, generate_series(1, %s) n""",
        *(count, ids["invocation_id"], json.dumps([{"type": "text", "text": "word " * 200_000}]), count),
    )
    paths = f"{session}/messages?limit=200", f"{session}/transcript/stream", f"{turn}/result", f"{turn}/stream"
    return {
        path.split("/", 4)[-1]: await watched(system, load, exchange(system, head(path, system.key, method="GET")))
        for path in paths
    }
