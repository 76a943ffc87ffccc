"""The Responses API, which OpenAI and xAI both speak. Nothing is stored on their side."""

from collections.abc import Iterator

from models.codec import Json, dumps
from models.decide import Reply
from models.usage import Usage
from tasks.context import Entry
from tasks.providers import wire
from tasks.providers.failures import ProviderError, from_event
from tasks.providers.prompt import OnText, Prompt, data_url, present, result_content, result_text, tool_use

MIN_OUTPUT_TOKENS = 16  # OpenAI refuses less


def call(prompt: Prompt, on_text: OnText) -> Reply:
    headers = {"Authorization": f"Bearer {prompt.api_key}"}
    with wire.events(wire.through_sdk(prompt.provider, "/responses", headers, _request(prompt))) as events:
        return _read(events, prompt, on_text)


def _request(prompt: Prompt) -> Json:
    tools = [
        {
            "type": "function",
            "name": t.name,
            "description": t.description,
            "parameters": t.input_schema,
            "strict": False,
        }
        for t in prompt.tools
    ]
    name, summary = prompt.tool_choice.get("name"), "auto" if prompt.provider == "openai" else None
    return present(
        model=prompt.model_id,
        stream=True,
        store=False,
        instructions=prompt.spec.get("instructions"),
        input=prompt.history(_render, prompt.entries),
        tools=tools or None,
        tool_choice=({"type": "function", "name": name} if name else prompt.tool_choice["mode"]) if tools else None,
        max_output_tokens=max(prompt.max_tokens or 0, MIN_OUTPUT_TOKENS) if prompt.allowance else None,
        temperature=prompt.temperature,
        reasoning=present(effort=prompt.effort, summary=summary) if prompt.effort else None,
        include=["reasoning.encrypted_content"] if prompt.model.efforts else None,
    )


def _render(prompt: Prompt, entry: Entry) -> list[Json]:
    if entry.role == "user":
        return [{"role": "user", "content": [_part(block, block) for block in entry.blocks]}]
    if entry.role == "tool":
        return [
            {"type": "function_call_output", "call_id": block["tool_use_id"], "output": _output(prompt, block)}
            for block in entry.blocks
        ]
    items = []
    for block in entry.blocks:
        native = prompt.native(block) or {}
        if block["type"] == "text":
            text = {"type": "output_text", "text": block["text"], "annotations": []}
            items.append({"type": "message", "role": "assistant", "content": [text], **native})
        elif block["type"] == "tool_use":
            made = {"call_id": block["id"], "name": block["name"], "arguments": dumps(block["input"])}
            items.append({"type": "function_call", **made, **native})
        elif native:
            items.append(native)
    return items


def _part(block: Json, source: Json) -> Json:
    if block["type"] == "text":
        return {"type": "input_text", "text": block["text"]}
    if block["type"] == "image":
        return {"type": "input_image", "image_url": data_url(source), "detail": "auto"}
    return {"type": "input_file", "filename": block.get("title", "document.pdf"), "file_data": data_url(source)}


def _output(prompt: Prompt, block: Json) -> str | list[Json]:
    content = result_content(block)
    if isinstance(content, str) or prompt.provider != "openai":
        return result_text(block)
    return [_part(part, part.get("source", {})) for part in content]


def _read(events: Iterator[Json], prompt: Prompt, on_text: OnText) -> Reply:
    finished_items = []
    for event in events:
        match event["type"]:
            case "response.output_text.delta" | "response.refusal.delta":
                on_text(event.get("output_index", 0), event["delta"], False)
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                on_text(event.get("output_index", 0), event["delta"], True)
            case "response.output_item.done":
                finished_items.append(event["item"])
            case "error":
                raise from_event(event.get("error") or event)
            case "response.failed":
                raise from_event(event["response"].get("error") or {})
            case "response.completed" | "response.incomplete":
                response, was_cut = event["response"], event["type"] == "response.incomplete"
                if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
                    raise ProviderError("upstream_rejected")
                content = _content(prompt.provider, response.get("output") or finished_items, was_cut)
                served = response.get("model") or prompt.model_id
                return Reply(content, "length" if was_cut else "done", _usage(response.get("usage") or {}), served)
    raise wire.cut_off()


def _content(provider: str, items: list[Json], was_cut: bool) -> list[Json]:
    """A reasoning item and the item after it name each other, so they are kept together or not at all."""
    content, reasoning, mark = [], [], f"_{provider}"
    for item in items:
        blocks: list[Json] = []
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            reasoning.append({"type": "_native", mark: present(**item | {"status": None})})
        elif item["type"] == "function_call":
            blocks = tool_use(item["name"], item["arguments"], was_cut=was_cut)
        elif item["type"] == "message":
            text = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
            blocks = [{"type": "text", "text": text}] if text else []
        if blocks:
            identity = {"id": item.get("id"), "status": "completed"} if reasoning else {}
            native = present(**identity, phase=item.get("phase"))
            content += [*reasoning, blocks[0] | ({mark: native} if native else {})]
            reasoning = []
    return content


def _usage(counts: Json) -> Usage:
    """Their input count includes what the cache supplied."""
    prompt_tokens, cached = int(counts.get("input_tokens") or 0), counts.get("input_tokens_details") or {}
    read, written = int(cached.get("cached_tokens") or 0), int(cached.get("cache_write_tokens") or 0)
    output = max(int(counts.get("output_tokens") or 0), int(counts.get("total_tokens") or 0) - prompt_tokens)
    reasoning = int((counts.get("output_tokens_details") or {}).get("reasoning_tokens") or 0)
    return Usage(max(0, prompt_tokens - read - written), output, written, read, reasoning)
