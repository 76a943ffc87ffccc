"""A Prompt as a Messages request."""

from models.codec import Json
from models.domain.blocks import Text, ToolUse
from tasks.providers.conversation import Answer, Attachment, Entry, Item
from tasks.providers.offers import tool_name
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import Request

DEFAULT_MAX_TOKENS = 8192  # the API requires a figure, and an unknown model's is not known
LAST_VERSION_WITH_TEMPERATURE = "2023-06-01"
CACHED = {"cache_control": {"type": "ephemeral"}}
CHOICES = {"auto": "auto", "none": "none", "required": "any", "named": "tool"}


def request(prompt: Prompt) -> Request:
    *earlier, last = prompt.entries
    newest = _render(prompt, last, is_last=True)
    if last.role != "assistant":
        newest[0]["content"][-1] |= CACHED
    instructions, tools = prompt.spec.instructions or "", _tools(prompt)
    body = present(
        model=prompt.model_id,
        max_tokens=max_tokens(prompt),
        stream=True,
        system=[{"type": "text", "text": instructions, **CACHED}] if instructions.strip() else None,
        messages=[*prompt.history(_render, earlier), *newest],
        tools=[*tools[:-1], tools[-1] | CACHED] if tools else None,
        tool_choice=_tool_choice(prompt) if tools else None,
        temperature=prompt.temperature,
        thinking=_thinking(prompt),
        output_config={"effort": prompt.effort} if prompt.effort else None,
    )
    return Request("/v1/messages", body, _headers(prompt))


def max_tokens(prompt: Prompt) -> int:
    return prompt.max_tokens or DEFAULT_MAX_TOKENS


def _headers(prompt: Prompt) -> dict[str, str]:
    return present(
        **{
            "anthropic-beta": "thinking-binding-controls-2026-08-01" if prompt.model.binds_thinking else None,
            "anthropic-version": None if prompt.temperature is None else LAST_VERSION_WITH_TEMPERATURE,
        }
    )


def _tools(prompt: Prompt) -> list[Json]:
    tools = [{"name": one.name, "description": one.description, "input_schema": one.schema} for one in prompt.offers]
    for search in (declared.web_search for declared in prompt.spec.provider_tools):
        # The provider counts searches by request; the limit is the turn's.
        uses_left = None if search.max_uses is None else search.max_uses - prompt.searches_done
        place = {name: value for name, value in (search.user_location or {}).items() if value}
        options = present(
            max_uses=uses_left,
            allowed_domains=search.allowed_domains or None,
            blocked_domains=search.blocked_domains or None,
            user_location={"type": "approximate", **place} if place else None,
        )
        if uses_left is None or uses_left > 0:
            tools.append({"type": "web_search_20250305", "name": "web_search", **options})
    return tools


def _tool_choice(prompt: Prompt) -> Json:
    return present(type=CHOICES[prompt.tool_choice.mode], name=prompt.chosen_tool)


def _thinking(prompt: Prompt) -> Json | None:
    # With a budget, the call that is being answered must come with its thinking.
    if prompt.thinking_budget and not prompt.without.reasoning:
        return {"type": "enabled", "budget_tokens": prompt.thinking_budget}
    thinking: Json = {"display": "summarized"} if prompt.effort else {}
    if prompt.model.binds_thinking:  # instructions and tools may differ from turn to turn
        thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return {"type": "adaptive", **thinking} if thinking else None


def _render(prompt: Prompt, entry: Entry, is_last: bool = False) -> list[Json]:
    blocks = [block for item in entry.items if (block := _block(prompt, item))]
    if entry.role != "assistant":
        return [{"role": "user", "content": blocks or [{"type": "text", "text": "(blank)"}]}]
    if not is_last and not any(block["type"] == "tool_use" for block in blocks):
        answered = {block.get("tool_use_id") for block in blocks}
        blocks = [block for block in blocks if block["type"] != "server_tool_use" or block["id"] in answered]
    while blocks and "thinking" in blocks[-1]["type"]:  # a message may not end in thinking
        blocks.pop()
    if is_last and blocks and blocks[-1]["type"] == "text":  # nor the conversation in white space
        blocks[-1]["text"] = blocks[-1]["text"].rstrip()
    return [{"role": "assistant", "content": blocks}] if blocks else []


def _block(prompt: Prompt, item: Item) -> Json | None:
    match item:
        case Text():
            return {"type": "text", "text": item.text, **prompt.native(item)} if item.text.strip() else None
        case Attachment():
            source = {"type": "base64", "media_type": item.media_type, "data": item.data}
            if item.is_image:
                return {"type": "image", "source": source}
            return present(type="document", source=source, title=item.title)
        case ToolUse():
            name = tool_name(item.name, prompt.protocol)
            return {"type": "tool_use", "id": item.id, "name": name, "input": item.input}
        case Answer():
            return _result(prompt, item)
    return prompt.native(item)


def _result(prompt: Prompt, answer: Answer) -> Json:
    content: str | list[Json | None]
    if isinstance(answer.content, list):
        content = [_block(prompt, part) for part in answer.content]
    else:
        content = answer.content if answer.content.strip() else "(no detail)" if answer.is_error else ""
    return present(type="tool_result", tool_use_id=answer.call_id, content=content, is_error=answer.is_error or None)
