"""Gemini's streamGenerateContent."""

import json
from itertools import pairwise

from tests.provider.script import Exchange, signature

FOREIGN = "skip_thought_signature_validator"


def fault(body):
    for content, following in pairwise([*body["contents"], {"parts": []}]):
        calls = [part for part in content["parts"] if "functionCall" in part]
        answers = [part["functionResponse"]["name"] for part in following["parts"] if "functionResponse" in part]
        if answers != [call["functionCall"]["name"] for call in calls]:
            return "the function response parts must match the function call parts"
        if calls and calls[0].get("thoughtSignature") not in (signature(calls[0]["functionCall"]["name"]), FOREIGN):
            return "Function call is missing a thought_signature"
    return None


async def handle(request):
    body = json.loads(await request.read())
    roles = {"user": "user", "model": "assistant"}
    turns = [(roles[c["role"]], [part.get("text", "") for part in c["parts"]]) for c in body["contents"]]
    mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
    exchange = Exchange(request, body, turns, fault(body), may_call_tools=body.get("tools") and mode != "NONE")
    if (refusal := exchange.refusal) is not None:
        return refusal
    step = exchange.step

    async def send(parts, **candidate):
        usage = {"promptTokenCount": exchange.input_tokens, "candidatesTokenCount": exchange.output_tokens}
        chunk = {"usageMetadata": usage | step.get("usage", {}), "modelVersion": request.match_info["model"]}
        await exchange.send({"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}], **chunk})

    async with exchange.streaming():
        if thinking := step.get("thinking"):
            await send([{"text": thinking, "thought": True}])
        async for word in exchange.pieces():
            await send([{"text": word}])
        tools = [] if step.get("cut_json") else step.get("tools", [])
        parts = [{"functionCall": {"name": tool["name"], "args": tool["input"]}} for tool in tools] or [{"text": ""}]
        parts[0]["thoughtSignature"] = signature(tools[0]["name"] if tools else "")
        await send(parts, finishReason="MAX_TOKENS" if step.get("stop") == "max_tokens" else "STOP")
    return exchange.response
