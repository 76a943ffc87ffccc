"""Anthropic Messages."""

import json
import re
import uuid
from itertools import count, groupby

from anthropic.types.message_create_params import MessageCreateParamsStreaming

from tests.provider.limits import first, is_json_schema, longest_side, most_output_tokens, unknown_member
from tests.provider.script import Exchange, blocks, find_script, signature

TOOL_NAME, PROPERTY_NAME = "^[a-zA-Z0-9_-]{1,128}$", "^[a-zA-Z0-9_.-]{1,64}$"


def _block_fault(block, seen_calls):
    match block:
        case {"type": "text"} if not block["text"].strip():
            return "text content blocks must contain non-whitespace text"
        case {"type": "thinking"} if block.get("signature") != signature(block["thinking"]):
            return "invalid signature in thinking block"
        case {"type": "tool_use"}:
            if block["id"] in seen_calls or not re.fullmatch(r"[\w-]+", block["id"]):
                return "tool_use ids must be unique and well formed"
            seen_calls.add(block["id"])
            if not re.fullmatch(TOOL_NAME, block["name"]):
                return f"tool_use.name: String should match pattern '{TOOL_NAME}'"
            return None if isinstance(block["input"], dict) else "tool_use.input must be an object"
        case {"type": "tool_result", "is_error": True, "content": "" | []}:
            return "content cannot be empty if `is_error` is true"
        case {"type": "tool_result", "is_error": True, "content": list(parts)} if {p["type"] for p in parts} != {
            "text"
        }:
            return "all content must be type `text` if `is_error` is true"
        case {"type": "tool_result", "content": list(parts)}:
            known = all(isinstance(part, dict) and part.get("type") in ("text", "image", "document") for part in parts)
            if not known:
                return "tool_result.content items must be content blocks"
            return first(_block_fault(part, seen_calls) for part in parts)
        case {"type": "tool_result", "content": content} if not isinstance(content, str):
            return "tool_result.content must be a string or a list of blocks"
    return next((f"{name}: extra inputs are not permitted" for name in block if name[0] == "_"), None)


def _tool_fault(index, tool):
    if "input_schema" not in tool:
        return None
    schema, place = tool["input_schema"], f"tools.{index}.custom"
    if not re.fullmatch(TOOL_NAME, tool["name"]):
        return f"{place}.name: String should match pattern '{TOOL_NAME}'"
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        return f"{place}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
    if schema.get("type") != "object" or "$schema" in schema or not is_json_schema(schema):
        return f"{place}.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if not all(re.fullmatch(PROPERTY_NAME, name) for name in schema.get("properties", ())):
        return f"{place}.input_schema.properties: Property keys should match pattern '{PROPERTY_NAME}'"
    return None


def _images_fault(messages):
    outer = [block for message in messages for block in blocks(message)]
    inner = [part for block in outer if isinstance(block.get("content"), list) for part in block["content"]]
    images = [block["source"] for block in outer + inner if block.get("type") == "image"]
    if len(images) > 100:
        return f"Too much media: {len(images)} images > 100"
    for image in images:
        if not (side := longest_side(image["media_type"], image["data"])):
            return "Could not process image"
        if side > (2000 if len(images) > 20 else 8000):
            return "At least one of the image dimensions exceed max allowed size"
    return None


def fault(body, paused=False, version="2026-10-21"):
    """Why the real service would refuse this request, if it would."""
    in_this_version = {name: None for name in body if name != "temperature" or version != "2023-06-01"}
    most = most_output_tokens(body["model"])
    if not isinstance(body.get("max_tokens"), int) or body["max_tokens"] < 1:
        return "max_tokens: a positive integer is required"
    if body["max_tokens"] > most:
        return f"max_tokens: {body['max_tokens']} > {most}, which is the maximum allowed number of output tokens"
    return (
        unknown_member(in_this_version, MessageCreateParamsStreaming)
        or first(_tool_fault(index, tool) for index, tool in enumerate(body.get("tools", ())))
        or _images_fault(body["messages"])
        or _history_fault(body, paused)
    )


def _history_fault(body, paused):
    messages = [message for message in body["messages"] if message["role"] != "system"]
    if not all(message["role"] in ("user", "assistant") and blocks(message) for message in messages):
        return "messages must have a known role and non-empty content"
    if not messages or (messages[-1]["role"] != "user" and not paused):
        return "the conversation must end with a user message"
    last = blocks(messages[-1])[-1]
    if messages[-1]["role"] == "assistant" and last.get("text", "")[-1:].isspace():
        return "final assistant content cannot end with trailing whitespace"
    asked, seen_calls, searching = set(), set(), set()
    for role, run in groupby(messages, lambda message: message["role"]):
        content = [block for message in run for block in blocks(message)]
        if problem := next(filter(None, (_block_fault(block, seen_calls) for block in content)), None):
            return problem
        if role == "assistant":
            asked = {block["id"] for block in content if block["type"] == "tool_use"}
            searching |= {block["id"] for block in content if block["type"] == "server_tool_use"}
            searching -= {block.get("tool_use_id") for block in content}
            continue
        results = [block.get("tool_use_id") for block in content]
        if set(results[: len(asked)]) != asked or any(results[len(asked) :]):
            return "tool_use ids were found without tool_result blocks immediately after"
        if searching and not all(results):
            return "server_tool_use was found without a corresponding result block"
        asked = set()
    return None


async def handle(request):
    body = json.loads(await request.read())
    turns = [(m["role"], [b["text"] for b in blocks(m) if b["type"] == "text"]) for m in body["messages"]]
    script, index = find_script(turns)
    paused = any(step.get("stop") == "pause_turn" for step in script["steps"][:index])
    may_call_tools = body.get("tools") and body.get("tool_choice", {}).get("type") != "none"
    problem = fault(body, paused, request.headers["anthropic-version"])
    exchange = Exchange(request, body, turns, problem, may_call_tools=may_call_tools)
    if (response := exchange.ready_response) is not None:
        return response
    async with exchange.streaming():
        await _reply(exchange, body["model"])
    return exchange.response


async def _reply(exchange, model):
    step, send, indexes = exchange.step, exchange.send, count()

    async def block(start, deltas=(), words=None):
        index = next(indexes)
        await send({"type": "content_block_start", "index": index, "content_block": start})
        for delta in deltas:
            await send({"type": "content_block_delta", "index": index, "delta": delta})
        if words:
            async for text in words:
                await send(
                    {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}}
                )
        await send({"type": "content_block_stop", "index": index})

    usage = {"input_tokens": exchange.input_tokens, "output_tokens": 1, **step.get("usage", {})}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model, "content": []}
    await send({"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}})
    if thinking := step.get("thinking"):
        signed = {"type": "signature_delta", "signature": signature(thinking)}
        deltas = [{"type": "thinking_delta", "thinking": thinking}, signed]
        await block({"type": "thinking", "thinking": "", "signature": ""}, deltas)
    for given in step.get("blocks", []):
        await block(given)
    if exchange.has_text:
        cited = [{"type": "citations_delta", "citation": citation} for citation in step.get("citations", [])]
        await block({"type": "text", "text": ""}, cited, exchange.pieces())
    else:
        await anext(exchange.pieces(), None)
    for name, text in exchange.calls():
        halves = [{"type": "input_json_delta", "partial_json": half} for half in (text[:5], text[5:])]
        await block({"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}, halves)
    delta = {"stop_reason": step.get("stop", "tool_use" if step.get("tools") else "end_turn"), "stop_sequence": None}
    await send({"type": "message_delta", "delta": delta, "usage": {"output_tokens": exchange.output_tokens}})
    await send({"type": "message_stop"})
