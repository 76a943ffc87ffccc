"""Gemini's streamGenerateContent."""

import json
import re
from itertools import pairwise

from tests.provider.limits import first, is_json_schema, most_output_tokens, positions
from tests.provider.script import Exchange, signature

FOREIGN = "skip_thought_signature_validator"


def _declaration_fault(index, declaration):
    schema, place = declaration["parametersJsonSchema"], f"tools[0].function_declarations[{index}]"
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}", declaration["name"]):
        return f"{place}.name: Invalid function name. Must start with a letter or an underscore."
    if not is_json_schema(schema):
        return f"{place}: the schema must be a boolean or an object"
    if any(name not in one.get("properties", ()) for one in positions(schema) for name in one.get("required", ())):
        return f"{place}: the schema requires unspecified property"
    return None


def fault(body):
    declarations = [declaration for tool in body.get("tools", ()) for declaration in tool["functionDeclarations"]]
    if problem := first(_declaration_fault(*numbered) for numbered in enumerate(declarations)):
        return problem
    if body["generationConfig"].get("maxOutputTokens", 0) > most_output_tokens("gemini"):
        return "Unable to submit request because it has a maxOutputTokens value outside the supported range"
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
    if (response := exchange.ready_response) is not None:
        return response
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
