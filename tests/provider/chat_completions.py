"""Chat Completions, as a local model server speaks it."""

import json
import re
from itertools import pairwise

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from tests.provider.limits import first, openai_function_fault, unknown_member
from tests.provider.script import Exchange, blocks

MAY_FOLLOW = {
    None: ("system", "user"),
    "system": ("user",),
    "user": ("assistant",),
    "assistant": ("user", "tool"),
    "tool": ("tool", "assistant"),
}


def fault(body):
    roles = [None, *(message["role"] for message in body["messages"])]
    if any(role not in MAY_FOLLOW[before] for before, role in pairwise(roles)):
        return "Conversation roles must alternate user/assistant/user/assistant/..."
    owed = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in owed or not isinstance(message["content"], str):
                return "a tool message must answer a preceding tool call, in text"
            owed.remove(message["tool_call_id"])
        elif owed:
            return "tool calls must be followed by their tool messages"
        for call in message.get("tool_calls", []):
            if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
                return "Tool call id must be a-z, A-Z, 0-9, with a length of 9."
            json.loads(call["function"]["arguments"])
            owed.add(call["id"])
    functions = (tool["function"] for tool in body.get("tools", ()))
    return unknown_member(body, CompletionCreateParamsStreaming) or first(map(openai_function_fault, functions))


async def handle(request):
    body = json.loads(await request.read())
    turns = [(message["role"], [block.get("text", "") for block in blocks(message)]) for message in body["messages"]]
    exchange = Exchange(request, body, turns, fault(body), may_call_tools=body.get("tools"))
    if (response := exchange.ready_response) is not None:
        return response
    step = exchange.step

    async def send(finish_reason=None, **delta):
        await exchange.send({"model": body["model"], "choices": [{"delta": delta, "finish_reason": finish_reason}]})

    async with exchange.streaming():
        await send(role="assistant", reasoning_content=step.get("thinking"))
        async for word in exchange.pieces():
            await send(content=word)
        for index, (name, text) in enumerate(exchange.calls()):
            start = {"index": index, "id": f"call_{index}", "function": {"name": name, "arguments": text[:5]}}
            await send(tool_calls=[start])
            await send(tool_calls=[{"index": index, "function": {"arguments": text[5:]}}])
        await send("length" if step.get("stop") == "max_tokens" else "stop")
        usage = {"prompt_tokens": exchange.input_tokens, "completion_tokens": exchange.output_tokens}
        await exchange.send({"choices": [], "usage": usage | step.get("usage", {})})
        await exchange.response.write(b"data: [DONE]\n\n")
    return exchange.response
