"""Model providers. Each adapter takes the same Prompt and returns the same Reply."""

import time

from opentelemetry.trace import SpanKind

from models.decide import Reply
from tasks import metrics, tracing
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
GEN_AI_NAMES = {"google": "gcp.gemini", "xai": "x_ai"}


def call(prompt: Prompt, on_text: OnText) -> Reply:
    provider, started = prompt.provider, time.monotonic()
    asked = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": GEN_AI_NAMES.get(provider, provider)}
    with tracing.span(
        f"chat {prompt.model_id}", asked | {"gen_ai.request.model": prompt.model_id}, SpanKind.CLIENT
    ) as span:
        try:
            reply = _checked(ADAPTERS[provider](prompt, on_text), prompt)
        except ProviderError as error:
            metrics.provider_errors.add(provider, error.kind)
            raise
        metrics.provider_time.observe(time.monotonic() - started, provider)
        span.set_attribute("gen_ai.response.model", reply.served_model)
        span.set_attribute("gen_ai.usage.input_tokens", reply.usage.prompt_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", reply.usage.output_tokens)
    return reply


def _checked(reply: Reply, prompt: Prompt) -> Reply:
    said = any(block["type"] == "tool_use" or block.get("text", "").strip() for block in reply.content)
    if not said and reply.stop == "done" and not prompt.may_be_empty:
        raise ProviderError("invalid_response")
    return reply
