"""One try of a model call."""

import time

from msgspec import structs
from opentelemetry.trace import SpanKind

from models.domain.blocks import Native, ToolUse
from models.domain.reasoning import thoughts
from models.domain.reply import Reply
from tasks.providers import echo
from tasks.providers.adapters import ADAPTERS, request_for
from tasks.providers.clients import Clients
from tasks.providers.draft import Draft
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Prompt
from tasks.providers.sending import exchange
from tasks.telemetry import metrics, tracing

GEN_AI_NAMES = {"google": "gcp.gemini", "xai": "x_ai"}


def call(clients: Clients, prompt: Prompt, draft: Draft | None = None) -> Reply:
    provider, started, draft = prompt.provider, time.monotonic(), draft or Draft()
    asked = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": GEN_AI_NAMES.get(provider, provider),
        "gen_ai.request.model": prompt.model_id,
    }
    with tracing.span(f"chat {prompt.model_id}", asked, SpanKind.CLIENT) as span:
        try:
            reply = _with_thoughts(_checked(_ask(clients, prompt, draft), prompt), draft)
        except ProviderError as error:
            error.had_begun = bool(draft.parts)
            metrics.provider_errors.add(provider, error.kind)
            raise
        metrics.provider_time.observe(time.monotonic() - started, provider)
        span.set_attribute("gen_ai.response.model", reply.charge.served_model)
        span.set_attribute("gen_ai.usage.input_tokens", reply.charge.usage.prompt_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", reply.charge.usage.output_tokens)
    for part in draft.parts:
        draft.end(part)
    return reply


def _ask(clients: Clients, prompt: Prompt, draft: Draft) -> Reply:
    request = request_for(prompt)
    draft.request_checksum = request.checksum
    if prompt.protocol == "echo":
        return echo.reply(prompt, draft)
    with clients.lend(prompt.account) as client, exchange(client, prompt.account.endpoint, request) as events:
        return ADAPTERS[prompt.protocol].read(events, prompt, draft)


def _checked(reply: Reply, prompt: Prompt) -> Reply:
    """With its calls under the names that their tools really have."""
    if reply.is_empty and reply.stop == "done" and not prompt.may_be_empty:
        raise ProviderError(Cause.EMPTY, charge=reply.charge)
    if not reply.calls:
        return reply
    offers = {offer.name: offer for offer in prompt.offers}
    content = [
        offers[block.name].restore(block) if isinstance(block, ToolUse) and block.name in offers else block
        for block in reply.content
    ]
    return structs.replace(reply, content=content)


def _with_thoughts(reply: Reply, draft: Draft) -> Reply:
    """Keeps the previewed reasoning, where what goes back to the provider does not hold it already."""
    previewed = draft.text_of("thinking")
    if not previewed or previewed == "".join(thoughts(reply.content).values()):
        return reply
    return structs.replace(reply, content=[*(one for one in draft.words() if isinstance(one, Native)), *reply.content])
