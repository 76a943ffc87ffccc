"""A Prompt as a streamGenerateContent request."""

from urllib.parse import quote

from models.codec import Json
from models.domain.blocks import Text, ToolUse
from tasks.providers.conversation import Answer, Attachment, Entry, Item
from tasks.providers.offers import tool_name
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import Request

MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY", "named": "ANY"}
# Gemini 3 refuses a step whose first call has no signature. Google gives this one for calls made elsewhere.
FOREIGN_SIGNATURE = "skip_thought_signature_validator"


def request(prompt: Prompt) -> Request:
    tools = [
        {"name": one.name, "description": one.description, "parametersJsonSchema": one.schema} for one in prompt.offers
    ]
    chosen, instructions = prompt.chosen_tool, prompt.spec.instructions
    choice = present(mode=MODES[prompt.tool_choice.mode], allowedFunctionNames=[chosen] if chosen else None)
    thinking = present(thinkingLevel=prompt.effort and prompt.effort.upper(), thinkingBudget=prompt.thinking_budget)
    body = present(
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
    model = quote(prompt.model_id.removeprefix("models/"), safe="")
    return Request(f"/v1beta/models/{model}:streamGenerateContent?alt=sse", body, {"content-type": "application/json"})


def _render(prompt: Prompt, entry: Entry) -> list[Json]:
    parts = [part for item in entry.items if (part := _part(prompt, item))]
    if first_call := next((part for part in parts if "functionCall" in part), None):
        first_call.setdefault("thoughtSignature", FOREIGN_SIGNATURE)
    return [{"role": "model" if entry.role == "assistant" else "user", "parts": parts}] if parts else []


def _part(prompt: Prompt, item: Item) -> Json | None:
    match item:
        case Text():
            return {"text": item.text, **prompt.native(item)}
        case Attachment():
            return {"inlineData": {"mimeType": item.media_type, "data": item.data}}
        case ToolUse():
            call = present(id=_call_id(prompt, item.id), name=tool_name(item.name, prompt.protocol), args=item.input)
            return {"functionCall": call, **prompt.native(item)}
        case Answer():
            response = present(
                id=_call_id(prompt, item.call_id),
                name=tool_name(item.tool_name, prompt.protocol),
                response={"error" if item.is_error else "output": item.text},
                parts=[_part(prompt, attachment) for attachment in item.attachments] or None,
            )
            return {"functionResponse": response}
    return None


def _call_id(prompt: Prompt, ours: str) -> str | None:
    """Vertex refuses one, and pairs calls with their answers by order."""
    return None if prompt.account.endpoint.platform else ours
