"""Model providers. Each adapter takes the same Prompt and returns the same Reply."""

from models.decide import Reply
from tasks.providers import anthropic, chat_completions, echo, google, responses
from tasks.providers.failures import ProviderError
from tasks.providers.prompt import OnText, Prompt

ADAPTERS = {
    "anthropic": anthropic.call,
    "openai": responses.call,
    "xai": responses.call,
    "google": google.call,
    "local": chat_completions.call,
    "echo": echo.call,
}


def call(prompt: Prompt, on_text: OnText) -> Reply:
    reply = ADAPTERS[prompt.provider](prompt, on_text)
    said = any(block["type"] == "tool_use" or block.get("text", "").strip() for block in reply.content)
    if not said and reply.stop == "done" and not prompt.may_be_empty:
        raise ProviderError("invalid_response")
    return reply
