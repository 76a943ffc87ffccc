"""OpenAI Responses."""

import json
import re
import uuid
from itertools import pairwise

from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tests.provider.limits import first, openai_function_fault, unknown_member
from tests.provider.script import Exchange, blocks, signature

ROLES = {"function_call": "assistant", "reasoning": "assistant", "function_call_output": "tool"}


def fault(body):
    items = body["input"]
    calls, outputs = (
        sorted(item["call_id"] for item in items if item.get("type") == kind)
        for kind in ("function_call", "function_call_output")
    )
    if calls != outputs or any(len(call) > 64 for call in calls):
        return "No tool output found for function call"
    if body.get("max_output_tokens", 16) < 16:
        return "max_output_tokens: integer below minimum value"
    if not all(re.fullmatch(r"[a-zA-Z0-9_-]+", item["name"]) for item in items if "name" in item):
        return "Invalid 'input[1].name': string does not match pattern."
    for item, following in pairwise([*items, {}]):
        if item.get("type") == "reasoning":
            if item["encrypted_content"] != signature(item["summary"][0]["text"]):
                return "The encrypted content could not be verified"
            if "id" not in following:
                return "Item of type 'reasoning' was provided without its required following item"
    return unknown_member(body, ResponseCreateParamsStreaming) or first(
        map(openai_function_fault, body.get("tools", ()))
    )


async def handle(request):
    body = json.loads(await request.read())
    turns = [(ROLES.get(i.get("type")) or i["role"], [b.get("text", "") for b in blocks(i)]) for i in body["input"]]
    may_call_tools = body.get("tools") and body.get("tool_choice") != "none"
    exchange = Exchange(request, body, turns, fault(body), may_call_tools=may_call_tools)
    if (response := exchange.ready_response) is not None:
        return response
    async with exchange.streaming():
        await _reply(exchange, body["model"])
    return exchange.response


async def _reply(exchange, model):
    step, send, output = exchange.step, exchange.send, []

    async def finish(prefix, **item):
        output.append({"id": f"{prefix}_{uuid.uuid4().hex}", **item})
        await send({"type": "response.output_item.done", "output_index": len(output) - 1, "item": output[-1]})

    head = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "model": model}
    await send({"type": "response.created", "response": {**head, "status": "in_progress", "output": []}})
    if thinking := step.get("thinking"):
        await send({"type": "response.reasoning_summary_text.delta", "output_index": 0, "delta": thinking})
        summary = [{"type": "summary_text", "text": thinking}]
        await finish("rs", type="reasoning", summary=summary, encrypted_content=signature(thinking))
    words = []
    async for word in exchange.pieces():
        words.append(word)
        await send(
            {"type": "response.output_text.delta", "output_index": len(output), "content_index": 0, "delta": word}
        )
    if exchange.has_text:
        content = [{"type": "output_text", "text": "".join(words), "annotations": []}]
        await finish("msg", type="message", role="assistant", status="completed", content=content)
    for name, text in exchange.calls():
        call, place = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex[:24]}", "name": name}, len(output)
        await send({"type": "response.output_item.added", "output_index": place, "item": call | {"arguments": ""}})
        await send({"type": "response.function_call_arguments.delta", "output_index": place, "delta": text})
        await finish("fc", **call, arguments=text)
    usage = {"input_tokens": exchange.input_tokens, "output_tokens": exchange.output_tokens, **step.get("usage", {})}
    ending = {"status": "completed"}
    if step.get("stop") == "max_tokens":
        ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    await send(
        {"type": f"response.{ending['status']}", "response": {**head, **ending, "output": output, "usage": usage}}
    )
