"""The Gemini API's streamGenerateContent."""

from collections.abc import Iterator
from functools import partial
from urllib.parse import quote

from models.codec import Json, encode
from models.decide import Reply
from models.usage import Usage
from tasks.context import Entry
from tasks.providers import wire
from tasks.providers.failures import ProviderError, from_event
from tasks.providers.prompt import OnText, Prompt, present, result_text, tool_use
from tasks.providers.transport import http_client

MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY", "named": "ANY"}
# Gemini 3 refuses a step whose first call has no signature. Google gives this one for calls made elsewhere.
FOREIGN_SIGNATURE = "skip_thought_signature_validator"
GARBLED = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "OTHER")


def call(prompt: Prompt, on_text: OnText) -> Reply:
    base = wire.base_url("google").removesuffix("/v1beta")
    url = f"{base}/v1beta/models/{quote(prompt.model_id, safe='')}:streamGenerateContent?alt=sse"
    headers = {"x-goog-api-key": prompt.api_key, "content-type": "application/json"}
    request = http_client().build_request("POST", url, headers=headers, content=encode(_request(prompt)))
    with wire.events(partial(http_client().send, request, stream=True)) as events:
        return _read(events, prompt, on_text)


def _request(prompt: Prompt) -> Json:
    tools = [
        {"name": t.name, "description": t.description, "parametersJsonSchema": t.input_schema} for t in prompt.tools
    ]
    name, instructions = prompt.tool_choice.get("name"), prompt.spec.get("instructions")
    choice = present(mode=MODES[prompt.tool_choice["mode"]], allowedFunctionNames=[name] if name else None)
    thinking = present(thinkingLevel=prompt.effort and prompt.effort.upper(), thinkingBudget=prompt.thinking_budget)
    return present(
        systemInstruction={"parts": [{"text": instructions}]} if instructions else None,
        contents=prompt.history(_render, prompt.entries),
        tools=[{"functionDeclarations": tools}] if tools else None,
        toolConfig={"functionCallingConfig": choice} if tools else None,
        generationConfig=present(
            maxOutputTokens=prompt.max_tokens,
            temperature=prompt.temperature,
            thinkingConfig={**thinking, "includeThoughts": True} if thinking else None,
        ),
    )


def _render(prompt: Prompt, entry: Entry) -> list[Json]:
    parts = [part | (prompt.native(block) or {}) for block in entry.blocks if (part := _part(block))]
    if first_call := next((part for part in parts if "functionCall" in part), None):
        first_call.setdefault("thoughtSignature", FOREIGN_SIGNATURE)
    return [{"role": "model" if entry.role == "assistant" else "user", "parts": parts}] if parts else []


def _part(block: Json) -> Json | None:
    match block["type"]:
        case "text":
            return {"text": block["text"]}
        case "image" | "document":
            return {"inlineData": {"mimeType": block["media_type"], "data": block["data"]}}
        case "tool_use":
            return {"functionCall": {"id": block["id"], "name": block["name"], "args": block["input"]}}
        case "tool_result":
            response = {"error" if block.get("is_error") else "output": result_text(block)}
            return {"functionResponse": {"id": block["tool_use_id"], "name": block["_call"][1], "response": response}}
    return None


def _read(events: Iterator[Json], prompt: Prompt, on_text: OnText) -> Reply:
    content: list[Json] = []
    counts: Json = {}
    served, finish_reason = prompt.model_id, None
    for event in events:
        if "error" in event:
            raise from_event(event["error"])
        if event.get("promptFeedback", {}).get("blockReason"):
            raise ProviderError("upstream_rejected")
        counts, served = event.get("usageMetadata") or counts, event.get("modelVersion") or served
        for candidate in event.get("candidates", ()):
            finish_reason = candidate.get("finishReason") or finish_reason
            for part in candidate.get("content", {}).get("parts", ()):
                _take(part, content, on_text)
    if not finish_reason:
        raise wire.cut_off()
    if finish_reason not in ("STOP", "MAX_TOKENS"):
        raise ProviderError("invalid_response" if finish_reason in GARBLED else "upstream_rejected")
    content = [block | {"text": "".join(block["text"])} if "text" in block else block for block in content]
    return Reply(content, "done" if finish_reason == "STOP" else "length", _usage(counts), served)


def _take(part: Json, content: list[Json], on_text: OnText) -> None:
    if part.get("thought"):
        return on_text(len(content), part.get("text", ""), True)
    if made := part.get("functionCall"):
        content += tool_use(made["name"], made.get("args") or {})
    elif part.get("text"):
        if not content or content[-1]["type"] != "text" or "_google" in content[-1]:
            content.append({"type": "text", "text": []})
        content[-1]["text"].append(part["text"])
        on_text(len(content) - 1, part["text"], False)
    if content and "thoughtSignature" in part:  # a text's signature comes last, on an empty part
        content[-1].setdefault("_google", {"thoughtSignature": part["thoughtSignature"]})


def _usage(counts: Json) -> Usage:
    names = "promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount", "thoughtsTokenCount"
    prompt_tokens, read, answer, thoughts = (int(counts.get(name) or 0) for name in names)
    return Usage(max(0, prompt_tokens - read), answer + thoughts, 0, read, thoughts)
