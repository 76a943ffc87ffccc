"""Provider `local`: any server that speaks Chat Completions, such as llama.cpp, Ollama or vLLM."""

from collections import defaultdict
from collections.abc import Iterator

from models.codec import Json, dumps
from models.decide import Reply
from models.usage import Usage
from tasks.context import Entry
from tasks.providers import wire
from tasks.providers.failures import from_event
from tasks.providers.prompt import OnText, Prompt, data_url, present, result_text, tool_use


def call(prompt: Prompt, on_text: OnText) -> Reply:
    headers = {"Authorization": f"Bearer {prompt.api_key}"}
    with wire.events(wire.through_sdk("local", "/chat/completions", headers, _request(prompt))) as events:
        return _read(events, prompt, on_text)


def _request(prompt: Prompt) -> Json:
    mode, name = prompt.tool_choice["mode"], prompt.tool_choice.get("name")
    # Some servers ignore tool_choice and others take no named one, so only what may be called is offered.
    offered = [tool for tool in prompt.tools if mode != "none" and name in (None, tool.name)]
    functions = [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in offered]
    system = [{"role": "system", "content": prompt.spec["instructions"]}] if "instructions" in prompt.spec else []
    return present(
        model=prompt.model_id,
        stream=True,
        stream_options={"include_usage": True},
        messages=[*system, *prompt.history(_render, prompt.entries)],
        tools=[{"type": "function", "function": function} for function in functions] or None,
        tool_choice="required" if offered and mode != "auto" else None,
        max_tokens=prompt.max_tokens,
        temperature=prompt.temperature,
        reasoning_effort=prompt.effort,
    )


def _call_id(tool_call_id: str) -> str:
    """Chat Completions allows 40 characters, one fewer than ours have."""
    return tool_call_id.replace("-", "")


def _render(_: Prompt, entry: Entry) -> list[Json]:
    blocks = entry.blocks
    if entry.role == "tool":
        return [{"role": "tool", "tool_call_id": _call_id(b["tool_use_id"]), "content": result_text(b)} for b in blocks]
    if any("data" in block for block in blocks):
        return [{"role": "user", "content": [_part(block) for block in blocks]}]
    text = ("\n\n" if entry.role == "user" else "").join(block["text"] for block in blocks if block["type"] == "text")
    calls = [
        {"id": _call_id(b["id"]), "type": "function", "function": {"name": b["name"], "arguments": dumps(b["input"])}}
        for b in blocks
        if b["type"] == "tool_use"
    ]
    return [present(role=entry.role, content=text, tool_calls=calls or None)] if text or calls else []


def _part(block: Json) -> Json:
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]}
    if block["type"] == "image":
        return {"type": "image_url", "image_url": {"url": data_url(block)}}
    return {"type": "file", "file": {"filename": block.get("title", "document.pdf"), "file_data": data_url(block)}}


def _read(events: Iterator[Json], prompt: Prompt, on_text: OnText) -> Reply:
    counts: Json = {}
    words, served, finish_reason = [], prompt.model_id, None
    calls: defaultdict[int, list[Json]] = defaultdict(list)
    for event in events:
        if event.get("error"):
            raise from_event(event["error"])
        counts, served = event.get("usage") or counts, event.get("model") or served
        for choice in event.get("choices") or ():
            delta, finish_reason = choice.get("delta") or {}, choice.get("finish_reason") or finish_reason
            on_text(0, delta.get("reasoning_content") or delta.get("reasoning") or "", True)
            words.append(delta.get("content") or "")
            on_text(0, words[-1], False)
            for piece in delta.get("tool_calls") or ():
                calls[piece.get("index", len(calls))].append(piece.get("function") or {})
    if not finish_reason:
        raise wire.cut_off()
    was_cut, text = finish_reason == "length", "".join(words)
    content = [{"type": "text", "text": text}] if text else []
    for pieces in calls.values():
        name = next((piece["name"] for piece in pieces if piece.get("name")), "")
        content += tool_use(name, "".join(piece.get("arguments") or "" for piece in pieces), was_cut=was_cut)
    return Reply(content, "length" if was_cut else "done", _usage(counts), served)


def _usage(counts: Json) -> Usage:
    read = int((counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    reasoning = int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    fresh = max(0, int(counts.get("prompt_tokens") or 0) - read)
    return Usage(fresh, int(counts.get("completion_tokens") or 0), 0, read, reasoning)
