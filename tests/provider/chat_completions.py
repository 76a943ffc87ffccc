"""Chat Completions, as a local model server speaks it."""

import json

from tests.provider.script import Exchange, blocks


def fault(body):
    owed = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in owed:
                return "a tool message must answer a preceding tool call"
            owed.remove(message["tool_call_id"])
        elif owed:
            return "tool calls must be followed by their tool messages"
        owed |= {call["id"] for call in message.get("tool_calls", [])}
        if any(len(call) > 40 for call in owed):
            return "tool_calls.id: string too long"
    return None


async def handle(request):
    body = json.loads(await request.read())
    turns = [(message["role"], [block.get("text", "") for block in blocks(message)]) for message in body["messages"]]
    exchange = Exchange(request, body, turns, fault(body), may_call_tools=body.get("tools"))
    if (refusal := exchange.refusal) is not None:
        return refusal
    step = exchange.step

    async def send(finish_reason=None, **delta):
        await exchange.send({"model": body["model"], "choices": [{"delta": delta, "finish_reason": finish_reason}]})

    async with exchange.streaming():
        await send(role="assistant", reasoning_content=step.get("thinking"))
        async for word in exchange.pieces():
            await send(content=word)
        for index, (name, text) in enumerate(exchange.calls()):
            await send(tool_calls=[{"index": index, "id": "c", "function": {"name": name, "arguments": text[:5]}}])
            await send(tool_calls=[{"index": index, "function": {"arguments": text[5:]}}])
        await send("length" if step.get("stop") == "max_tokens" else "stop")
        usage = {"prompt_tokens": exchange.input_tokens, "completion_tokens": exchange.output_tokens}
        await exchange.send({"choices": [], "usage": usage | step.get("usage", {})})
        await exchange.response.write(b"data: [DONE]\n\n")
    return exchange.response
