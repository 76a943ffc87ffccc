"""Durable turns on DBOS: a workflow per turn, a step per model call, host tools through recv/send.

Previews go over Redis pub/sub, which is faster than DBOS's own streams. Deltas that arrive during one publish go
out together in the next.
"""

import asyncio
import gc
import json
import os
from contextlib import asynccontextmanager

import asyncpg
from anthropic import AsyncAnthropic, DefaultAioHttpClient
from dbos import DBOS, SetWorkflowID
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from redis.asyncio import Redis

DATABASE_URL = os.environ["DATABASE_URL"]
LOOKUP = {
    "name": "lookup",
    "description": "Look up an order.",
    "input_schema": {"type": "object", "properties": {"id": {"type": "string"}}},
}
SCHEMA = """select pg_advisory_xact_lock(1);
create table if not exists turns (id text primary key, seq bigserial, session text not null, messages text not null);
create index if not exists turns_by_session on turns (session, seq)"""

DBOS(
    config={
        "name": "peer",
        "system_database_url": DATABASE_URL,
        "executor_id": os.environ["EXECUTOR"],
        "application_version": "1",
        "log_level": "WARNING",
        "enable_otlp": False,
        "notification_coalesce_sec": 0.001,
        "db_engine_kwargs": {"pool_pre_ping": False},
    }
)
claude = AsyncAnthropic(http_client=DefaultAioHttpClient())
redis = Redis.from_url(os.environ["REDIS_URL"], max_connections=2000)
pubsub = redis.pubsub(ignore_subscribe_messages=True)
inboxes: dict[str, set[asyncio.Queue]] = {}


async def emit(**event):
    await redis.publish(DBOS.workflow_id, json.dumps(event))


@asynccontextmanager
async def previews():
    """Gives the function that sends one delta."""
    waiting, writer = [], None

    async def drain():
        while waiting:
            text = "".join(waiting)
            waiting.clear()
            await emit(text=text)

    async def send(text):
        nonlocal writer
        waiting.append(text)
        if not writer or writer.done():
            writer = asyncio.create_task(drain())

    yield send
    if writer:
        await writer


async def history(session):
    rows = await app.state.pool.fetch("select messages from turns where session = $1 order by seq", session)
    return [message for row in rows for message in json.loads(row[0])]


@DBOS.step()
async def call_model(session, messages, tools, given):
    earlier = await history(session) if session else []  # read here, so that it is not checkpointed every turn
    stream = await claude.messages.create(
        model="claude-sonnet-5",
        max_tokens=4096,
        stream=True,
        messages=earlier + messages,
        **({"tools": [LOOKUP]} if tools else {}),
        **({"system": given["instructions"], "tools": given["tools"]} if given else {}),
    )
    blocks = []
    async with previews() as send:
        async for event in stream:
            if event.type == "content_block_start":
                blocks.append((event.content_block, []))
            elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                blocks[-1][1].append(event.delta.text)
                await send(event.delta.text)
            elif event.type == "content_block_delta":
                blocks[-1][1].append(event.delta.partial_json)
    return [
        {"type": "text", "text": "".join(parts)}
        if block.type == "text"
        else {"type": "tool_use", "id": block.id, "name": block.name, "input": json.loads("".join(parts) or "{}")}
        for block, parts in blocks
    ]


@DBOS.step()
async def save(session, messages):
    await app.state.pool.execute(
        "insert into turns (id, session, messages) values ($1, $2, $3) on conflict do nothing",
        DBOS.workflow_id,
        session or DBOS.workflow_id,
        json.dumps(messages),
    )


@DBOS.workflow()
async def run_turn(session, prompt, tools, given):
    messages = [{"role": "user", "content": prompt}]
    while True:
        content = await call_model(session, messages, tools, given)
        messages.append({"role": "assistant", "content": content})
        calls = [block for block in content if block["type"] == "tool_use"]
        if not calls:
            break
        await emit(calls=calls)
        messages.append(
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": call["id"],
                        "content": await DBOS.recv_async(call["id"], 3600),
                    }
                    for call in calls
                ],
            }
        )
    await save(session, messages)
    return "".join(block["text"] for block in content)


async def fan_out():
    """One Redis subscriber serves every stream in the process."""
    await pubsub.subscribe("keep-listening")
    async for message in pubsub.listen():
        for inbox in inboxes.get(message["channel"].decode(), ()):
            inbox.put_nowait(message["data"].decode())


@asynccontextmanager
async def lifespan(app):
    app.state.pool = await asyncpg.create_pool(DATABASE_URL, min_size=5, max_size=5, reset=lambda _: asyncio.sleep(0))
    await app.state.pool.execute(SCHEMA)
    app.state.subscriber = asyncio.create_task(fan_out())
    DBOS.launch()
    gc.freeze()  # keeps full collections, which stall every stream, short
    yield


app = FastAPI(lifespan=lifespan)


class Turn(BaseModel):
    prompt: str
    session: str | None = None
    tools: bool = False
    given: dict | None = None


class Result(BaseModel):
    content: str


async def start(key, turn):
    with SetWorkflowID(key):
        return await DBOS.start_workflow_async(run_turn, turn.session, turn.prompt, turn.tools, turn.given)


async def through_redis(key, turn):
    inbox = asyncio.Queue()
    inboxes.setdefault(key, set()).add(inbox)
    try:
        await pubsub.subscribe(key)
        result = asyncio.create_task((await start(key, turn)).get_result())
        result.add_done_callback(lambda _: inbox.put_nowait(None))
        while event := await inbox.get():
            yield event
        yield json.dumps({"result": await result})
    finally:
        inboxes[key].remove(inbox)
        if not inboxes[key]:
            del inboxes[key]
            await pubsub.unsubscribe(key)


@app.put("/turns/{key}")
async def put_turn(key: str, turn: Turn):
    """Starts the turn, or joins it if the key is known, and streams it."""
    events = through_redis(key, turn)
    return StreamingResponse((f"data: {event}\n\n" async for event in events), media_type="text/event-stream")


@app.put("/turns/{key}/results/{call}")
async def put_result(key: str, call: str, result: Result):
    await DBOS.send_async(key, result.content, call, idempotency_key=call)


@app.get("/health")
async def health():
    return "ok"
