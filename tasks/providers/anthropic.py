"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from models.codec import Json
from models.decide import Reply, Stop
from models.usage import Usage
from tasks.context import Entry
from tasks.providers import wire
from tasks.providers.failures import ProviderError, from_event
from tasks.providers.prompt import OnText, Prompt, present, result_content, tool_use

DEFAULT_MAX_TOKENS = 8192  # the API requires a figure, and an uncataloged model's is not known
CACHED = {"cache_control": {"type": "ephemeral"}}
CHOICES = {"auto": "auto", "none": "none", "required": "any", "named": "tool"}
STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "paused",
}
DELTA_MEMBERS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
    "citations_delta": "citation",
}


def call(prompt: Prompt, on_text: OnText) -> Reply:
    headers = {"X-Api-Key": prompt.api_key}
    if prompt.model.binds_thinking:
        headers["anthropic-beta"] = "thinking-binding-controls-2026-08-01"
    with wire.events(wire.through_sdk("anthropic", "/v1/messages", headers, _request(prompt))) as events:
        return _read(events, prompt, on_text)


def _request(prompt: Prompt) -> Json:
    *earlier, last = prompt.entries
    newest = _render(prompt, last, is_last=True)
    if last.role != "assistant":
        newest[0]["content"][-1] |= CACHED
    instructions, tools, choice = prompt.spec.get("instructions", ""), _tools(prompt), prompt.tool_choice
    return present(
        model=prompt.model_id,
        max_tokens=prompt.max_tokens or DEFAULT_MAX_TOKENS,
        stream=True,
        system=[{"type": "text", "text": instructions, **CACHED}] if instructions.strip() else None,
        messages=[*prompt.history(_render, earlier), *newest],
        tools=[*tools[:-1], tools[-1] | CACHED] if tools else None,
        tool_choice=present(type=CHOICES[choice["mode"]], name=choice.get("name")) if tools else None,
        temperature=prompt.temperature,
        thinking=_thinking(prompt),
        output_config={"effort": prompt.effort} if prompt.effort else None,
    )


def _tools(prompt: Prompt) -> list[Json]:
    tools = [{"name": t.name, "description": t.description, "input_schema": t.input_schema} for t in prompt.tools]
    for declared in prompt.spec.get("provider_tools", ()):
        search = {name: value for name, value in declared["web_search"].items() if value}
        if "user_location" in search:
            search["user_location"] = {"type": "approximate", **search["user_location"]}
        if "max_uses" in search:  # the provider counts by request; the limit is the turn's
            search["max_uses"] = int(search["max_uses"]) - prompt.searches_done
        if search.get("max_uses", 1) > 0:
            tools.append({"type": "web_search_20250305", "name": "web_search", **search})
    return tools


def _thinking(prompt: Prompt) -> Json | None:
    if prompt.thinking_budget:
        return {"type": "enabled", "budget_tokens": prompt.thinking_budget}
    thinking: Json = {"display": "summarized"} if prompt.effort else {}
    if prompt.model.binds_thinking:  # instructions and tools may differ from turn to turn
        thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return {"type": "adaptive", **thinking} if thinking else None


def _render(prompt: Prompt, entry: Entry, is_last: bool = False) -> list[Json]:
    blocks = [rendered for block in entry.blocks if (rendered := _block(prompt, block))]
    if entry.role != "assistant":
        return [{"role": "user", "content": blocks or [{"type": "text", "text": "(blank)"}]}]
    if not is_last and not any(block["type"] == "tool_use" for block in blocks):
        answered = {block.get("tool_use_id") for block in blocks}
        blocks = [block for block in blocks if block["type"] != "server_tool_use" or block["id"] in answered]
    while blocks and "thinking" in blocks[-1]["type"]:  # a message may not end in thinking
        blocks.pop()
    return [{"role": "assistant", "content": blocks}] if blocks else []


def _block(prompt: Prompt, block: Json) -> Json | None:
    match block["type"]:
        case "text":
            return (
                {"type": "text", "text": block["text"], **(prompt.native(block) or {})}
                if block["text"].strip()
                else None
            )
        case "image" | "document":
            return _medium(block, block)
        case "tool_use":
            return {"type": "tool_use", "id": block["id"], "name": block["name"], "input": block["input"]}
        case "tool_result":
            content: Any = result_content(block) or ("(no detail)" if block.get("is_error") else "")
            if isinstance(content, list):
                content = [part if part["type"] == "text" else _medium(part, part["source"]) for part in content]
            return present(
                type="tool_result", tool_use_id=block["tool_use_id"], content=content, is_error=block.get("is_error")
            )
    return prompt.native(block)


def _medium(block: Json, source: Json) -> Json:
    inline = {"type": "base64", "media_type": source["media_type"], "data": source["data"]}
    return present(type=block["type"], source=inline, title=block.get("title"))


def _read(events: Iterator[Json], prompt: Prompt, on_text: OnText) -> Reply:
    starts: dict[int, Json] = {}
    pieces: defaultdict[tuple[int, str], list[Any]] = defaultdict(list)
    counts: Json = {}
    served, stop_reason = prompt.model_id, ""
    for event in events:
        match event["type"]:
            case "content_block_delta":
                if member := DELTA_MEMBERS.get(event["delta"]["type"]):
                    pieces[event["index"], member].append(piece := event["delta"][member])
                    if member in ("text", "thinking"):
                        on_text(event["index"], piece, member == "thinking")
            case "content_block_start":
                starts[event["index"]] = event["content_block"]
                on_text(event["index"], event["content_block"].get("text", ""), False)
            case "message_start":
                counts, served = event["message"].get("usage") or {}, event["message"].get("model") or served
            case "message_delta":
                counts, stop_reason = counts | present(**event.get("usage") or {}), event["delta"].get("stop_reason")
            case "error":
                raise from_event(event["error"])
            case "message_stop":
                stop = STOPS.get(stop_reason, "done")
                content = [
                    b for index, start in starts.items() for b in _finish(start, index, pieces, stop == "length")
                ]
                if stop_reason == "refusal" and not content:
                    raise ProviderError("upstream_rejected")
                searches = sum(start["type"] == "web_search_tool_result" for start in starts.values())
                return Reply(_mark_unpaired(content), stop, _usage(counts), served, searches)
    raise wire.cut_off()


def _finish(start: Json, index: int, pieces: dict[tuple[int, str], list[Any]], was_cut: bool) -> list[Json]:
    def whole(member: str) -> str:
        return (start.get(member) or "") + "".join(pieces[index, member])

    match start["type"]:
        case "text":
            block: Json = {"type": "text", "text": whole("text")}
            if cited := (start.get("citations") or []) + pieces[index, "citation"]:
                block["citations"] = [{k: v for k, v in one.items() if k != "encrypted_index"} for one in cited]
                block["_anthropic"] = {"citations": cited}
            return [block] if block["text"] else []
        case "tool_use":
            return tool_use(start["name"], whole("partial_json") or start["input"], was_cut=was_cut)
        case "server_tool_use":
            calls = tool_use(start["name"], whole("partial_json") or start["input"], was_cut=was_cut)
            shown = [
                {"type": start["type"], "id": start["id"], "name": start["name"], "input": c["input"]} for c in calls
            ]
            return [block | {"_anthropic": block} for block in shown]
        case "thinking":
            start = start | {"thinking": whole("thinking"), "signature": whole("signature")}
            if not start["signature"]:
                return []
    return [{"type": "_native", "_anthropic": start}]


def _mark_unpaired(content: list[Json]) -> list[Json]:
    """Half of a search is valid only while its turn goes on to the other half."""
    natives = [block.get("_anthropic", {}) for block in content]
    paired = {native.get("id") for native in natives} & {native.get("tool_use_id") for native in natives}
    for block, native in zip(content, natives, strict=True):
        if (search := native.get("id") or native.get("tool_use_id")) and search not in paired:
            block["_passing"] = True
    return content


def _usage(counts: Json) -> Usage:
    names = "input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
    fresh, output, written, read = (int(counts.get(name) or 0) for name in names)
    thinking = int((counts.get("output_tokens_details") or {}).get("thinking_tokens") or 0)
    return Usage(fresh, output, written, read, thinking)
