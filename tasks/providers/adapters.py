"""The adapter of each protocol. None of them imports an SDK, so the API can rebuild a request too."""

from tasks.providers import anthropic, chat_completions, google, responses, wire
from tasks.providers.clouds.envelopes import enclosed
from tasks.providers.prompt import Prompt

ADAPTERS = {"anthropic": anthropic, "responses": responses, "gemini": google, "chat": chat_completions}


def request_for(prompt: Prompt) -> wire.Request:
    if prompt.protocol == "echo":
        return wire.Request("", {})
    return enclosed(ADAPTERS[prompt.protocol].request(prompt), prompt)
