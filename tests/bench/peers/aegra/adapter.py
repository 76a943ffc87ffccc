"""Aegra's client side. `url` lists the server processes, comma separated; turns take them in rotation."""

import itertools
import uuid

import orjson

ROTATION = itertools.count()


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


async def frames(reply):
    rest = b""
    async for chunk in reply.content.iter_any():
        *whole, rest = (rest + chunk).replace(b"\r\n", b"\n").split(b"\n\n")
        for frame in whole:
            fields = dict(line.split(b": ", 1) for line in frame.split(b"\n") if b": " in line)
            if b"data" in fields:
                yield fields[b"event"], orjson.loads(fields[b"data"])


async def events(http, base, thread, body):
    async with http.post(f"{base}/threads/{thread}/runs/stream", json=body) as reply:
        assert reply.status == 200, await reply.text()
        async for frame in frames(reply):
            yield frame


async def messages(http, base, thread):
    async with http.get(f"{base}/threads/{thread}/state") as reply:
        return (await reply.json())["values"]["messages"]


async def turn(http, url, prompt, on_text, session=None, tools=False):
    bases = url.split(",")
    base, thread = bases[next(ROTATION) % len(bases)], session or uuid.uuid4().hex
    run = {
        "assistant_id": "agent",
        "stream_mode": ["messages-tuple", "updates"],
        "on_disconnect": "continue",
        "multitask_strategy": "reject",
    }
    work = {"input": {"messages": [{"role": "user", "content": prompt}]}}
    while True:
        answer = None
        async for name, data in events(http, base, thread, run | work):
            assert name != b"error", data
            if name == b"messages" and data[0]["type"] == "AIMessageChunk" and (text := text_of(data[0])):
                on_text(text)
            elif name == b"updates" and "model" in data:
                answer = data["model"]["messages"][-1]
        answer = answer or (await messages(http, base, thread))[-1]  # the stream can drop events
        if not answer.get("tool_calls"):
            return text_of(answer)
        work = {"command": {"resume": ["shipped"] * len(answer["tool_calls"])}}
