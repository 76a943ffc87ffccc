"""A Prompt as a Chat Completions request, in the form that the strictest servers take."""

import base64
import hashlib

from models.codec import Json, dumps
from models.domain.blocks import Native, Text, ToolUse
from tasks.providers.conversation import Attachment, Entry, Item
from tasks.providers.offers import tool_name
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import Request

CALL_ID_LENGTH = 9  # Mistral's models take nine letters and digits, and no other length
BRIDGE = Entry("assistant", [Text("I have the results.")], 0)


def request(prompt: Prompt) -> Request:
    mode, instructions = prompt.tool_choice.mode, prompt.spec.instructions
    # Some servers ignore tool_choice and others take no named one, so only what may be called is offered.
    offered = [one for one in prompt.offers if mode != "none" and prompt.chosen_tool in (None, one.name)]
    functions = [{"name": one.name, "description": one.description, "parameters": one.schema} for one in offered]
    system = [{"role": "system", "content": instructions}] if instructions else []
    # Some servers ignore the newer name, so it goes only to one that has refused the older.
    limit_name = "max_completion_tokens" if prompt.without.max_tokens_name else "max_tokens"
    body = present(
        model=prompt.model_id,
        stream=True,
        stream_options=None if prompt.without.usage_option else {"include_usage": True},
        messages=[*system, *prompt.history(_render, _alternating(prompt.entries))],
        tools=[{"type": "function", "function": function} for function in functions] or None,
        tool_choice="required" if offered and mode != "auto" else None,
        temperature=prompt.temperature,
        reasoning_effort=prompt.effort,
        **{limit_name: prompt.max_tokens},
    )
    return Request("/chat/completions", body)


def _alternating(entries: list[Entry]) -> list[Entry]:
    """Many chat templates take a user's message only after the assistant's."""
    arranged: list[Entry] = []

    def add_from_user(entry: Entry) -> None:
        if arranged and arranged[-1].role == "user":
            entry = Entry("user", arranged.pop().items + entry.items, entry.sequence)
        elif arranged and arranged[-1].role == "tool":
            arranged.append(BRIDGE)
        arranged.append(entry)

    for entry in entries:
        if entry.role == "user":
            add_from_user(entry)
        elif entry.role == "tool":
            arranged.append(entry)
            if attachments := list(entry.attachments()):  # a tool's message can hold only text
                add_from_user(Entry("user", [Text("The tool results above held these:"), *attachments], entry.sequence))
        elif any(isinstance(item, Text | ToolUse) for item in entry.items):
            arranged.append(entry)
    return arranged


def _render(prompt: Prompt, entry: Entry) -> list[Json]:
    if entry.role == "assistant":
        return [_from_assistant(prompt, entry)]
    if entry.role == "tool":
        return [
            {"role": "tool", "tool_call_id": _call_id(answer.call_id), "content": answer.text or "(no text)"}
            for answer in entry.answers
        ]
    if any(entry.attachments()):
        return [{"role": "user", "content": [_part(item) for item in entry.items]}]
    return [{"role": "user", "content": "\n\n".join(item.text for item in entry.items if isinstance(item, Text))}]


def _from_assistant(prompt: Prompt, entry: Entry) -> Json:
    text = "".join(item.text for item in entry.items if isinstance(item, Text))
    calls = [_call(prompt, item) for item in entry.items if isinstance(item, ToolUse)]
    message = present(role="assistant", content=text, tool_calls=calls or None)
    if calls and prompt.without.silent_calls:
        message["reasoning_content"] = ""
    for item in entry.items:
        if isinstance(item, Native):
            message |= prompt.native(item)
    return message


def _call(prompt: Prompt, call: ToolUse) -> Json:
    function = {"name": tool_name(call.name, prompt.protocol), "arguments": dumps(call.input)}
    return {"id": _call_id(call.id), "type": "function", "function": function, **prompt.native(call)}


def _call_id(ours: str) -> str:
    return base64.b64encode(hashlib.sha256(ours.encode()).digest(), altchars=b"Aa")[:CALL_ID_LENGTH].decode()


def _part(item: Item) -> Json:
    if isinstance(item, Text):
        return {"type": "text", "text": item.text}
    assert isinstance(item, Attachment)
    if item.is_image:
        return {"type": "image_url", "image_url": {"url": item.data_url}}
    return {"type": "file", "file": {"filename": item.file_name, "file_data": item.data_url}}
