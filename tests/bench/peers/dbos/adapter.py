"""The client side of app.py. `url` lists the server processes, comma separated; turns take them in rotation."""

import itertools
import uuid

import orjson

ROTATION = itertools.count()


async def turn(http, url, prompt, on_text, session=None, tools=False, given=None):
    bases, result = url.split(","), None
    path = f"{bases[next(ROTATION) % len(bases)]}/turns/{uuid.uuid4().hex}"
    async with http.put(path, json={"prompt": prompt, "session": session, "tools": tools, "given": given}) as reply:
        assert reply.status == 200, await reply.text()
        async for line in reply.content:
            if not line.startswith(b"data:"):
                continue
            event = orjson.loads(line[5:])
            if "text" in event:
                on_text(event["text"])
            for call in event.get("calls", ()):
                async with http.put(f"{path}/results/{call['id']}", json={"content": "shipped"}) as accepted:
                    assert accepted.status == 200, await accepted.text()
            result = event.get("result", result)
    return result
