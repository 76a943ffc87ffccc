"""A Prompt as a Responses request."""

from models.codec import Json, dumps
from models.domain.blocks import Text, ToolUse, Written
from tasks.providers.conversation import Answer, Attachment, Entry, Item
from tasks.providers.offers import tool_name
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import Request

MIN_OUTPUT_TOKENS = 16  # OpenAI refuses less


def request(prompt: Prompt) -> Request:
    tools = [
        {
            "type": "function",
            "name": one.name,
            "description": one.description,
            "parameters": one.schema,
            "strict": False,
        }
        for one in prompt.offers
    ]
    choice = {"type": "function", "name": prompt.chosen_tool} if prompt.chosen_tool else prompt.tool_choice.mode
    wants_summary = prompt.provider != "xai" and not prompt.without.reasoning_summary
    body = present(
        model=prompt.model_id,
        stream=True,
        store=False,
        instructions=prompt.spec.instructions,
        input=prompt.history(_render, prompt.entries),
        tools=tools or None,
        tool_choice=choice if tools else None,
        max_output_tokens=max(prompt.max_tokens or 0, MIN_OUTPUT_TOKENS) if prompt.allowance else None,
        temperature=prompt.temperature,
        reasoning=present(effort=prompt.effort, summary="auto" if wants_summary else None) if prompt.effort else None,
        include=["reasoning.encrypted_content"] if prompt.model.efforts else None,
    )
    return Request("/responses", body)


def _render(prompt: Prompt, entry: Entry) -> list[Json]:
    if entry.role == "user":
        return [{"role": "user", "content": [_part(item) for item in entry.items]}]
    return [rendered for item in entry.items if (rendered := _item(prompt, item))]


def _item(prompt: Prompt, item: Item) -> Json:
    match item:
        case Text():
            text = {"type": "output_text", "text": item.text, "annotations": []}
            return {"type": "message", "role": "assistant", "content": [text], **prompt.native(item)}
        case ToolUse():
            made = {"call_id": item.id, "name": tool_name(item.name, prompt.protocol), "arguments": dumps(item.input)}
            return {"type": "function_call", **made, **prompt.native(item)}
        case Answer():
            output = [_part(part) for part in item.content] if item.attachments else item.text
            return {"type": "function_call_output", "call_id": item.call_id, "output": output}
    assert isinstance(item, Written)
    return prompt.native(item)


def _part(part: object) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    assert isinstance(part, Attachment)
    if part.is_image:
        return {"type": "input_image", "image_url": part.data_url, "detail": "auto"}
    return {"type": "input_file", "filename": part.file_name, "file_data": part.data_url}
