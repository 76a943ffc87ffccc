"""turnkeep's client side in the benchmarks."""

import uuid

import orjson

from tests.support.api import LOOKUP

MODEL = {"provider": "anthropic", "id": "claude-sonnet-5"}


async def events(response):
    """The data of each server-sent event."""
    rest = b""
    async for chunk in response.content.iter_any():
        *frames, rest = (rest + chunk).split(b"\n\n")
        for frame in frames:
            if data := frame.partition(b"data: ")[2]:
                yield orjson.loads(data)


async def admit(http, url, prompt, tools=False, given=None, **members):
    spec = {"model": MODEL} | ({"tools": [LOOKUP], "limits": {"max_iterations": 100}} if tools else {})
    if given:
        spec |= given | {"tools": [tool | {"mode": "host"} for tool in given["tools"]]}
    body = {"agent_key": "bench", "idempotency_key": uuid.uuid4().hex, "input": prompt, "spec": spec, **members}
    async with http.post(f"{url}/v1/invocations", json=body) as reply:
        assert reply.status == 202, await reply.text()
        return f"{url}/v1/invocations/{(await reply.json())['invocation_id']}"


async def turn(http, url, prompt, on_text, session=None, tools=False, **members):
    path = await admit(http, url, prompt, tools, **members, **({"session_key": session} if session else {}))
    answered, text = set(), None
    async with http.get(f"{path}/stream") as reply:
        async for event in events(reply):
            if event["type"] == "output_text.delta":
                on_text(event["text"])
            elif event["type"] == "invocation.result":
                text = event["result"]["output_text"]
            elif calls := {call["id"] for call in event.get("invocation", {}).get("pending_tool_calls", ())} - answered:
                answered |= calls
                results = [{"tool_call_id": call, "content": "shipped"} for call in calls]
                async with http.post(f"{path}/tool-results", json={"results": results}) as accepted:
                    assert accepted.status == 202, await accepted.text()
    return text
