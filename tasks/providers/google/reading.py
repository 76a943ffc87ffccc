"""A streamGenerateContent stream as a Reply."""

from collections.abc import Iterator
from typing import Any

from msgspec import convert

from models.codec import Json, dumps
from models.domain.blocks import ReplyBlock, Text
from models.domain.reply import Charge, Reply, Stop
from models.domain.usage import Usage
from tasks.providers.draft import Draft, tool_use
from tasks.providers.failures import Cause, Complaint, ProviderError
from tasks.providers.prompt import Prompt
from tasks.providers.wire import Count, Shape

STOPS: dict[str, Stop] = {"STOP": "done", "MAX_TOKENS": "length", "CONTINUATION": "length"}
REFUSALS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION", "MODEL_ARMOR")
FAILURES = {
    **dict.fromkeys(REFUSALS, Cause.REFUSAL),
    "MALFORMED_FUNCTION_CALL": Cause.GARBLED_CALL,
    "UNEXPECTED_TOOL_CALL": Cause.GARBLED_CALL,
    "MISSING_THOUGHT_SIGNATURE": Cause.REJECTED,
    "PUP_LIMITED_DISABLED": Cause.PERMISSION,
}


class Camel(Shape, rename="camel"):
    pass


class FunctionCall(Camel):
    name: str = ""
    args: Any = None


class ContentPart(Camel):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: FunctionCall | None = None


class Content(Camel):
    parts: list[ContentPart] | None = None


class Candidate(Camel):
    content: Content | None = None
    finish_reason: str | None = None


class Feedback(Camel):
    block_reason: str | None = None


class Counts(Camel):
    prompt_token_count: Count = None
    tool_use_prompt_token_count: Count = None
    cached_content_token_count: Count = None
    candidates_token_count: Count = None
    thoughts_token_count: Count = None


class Chunk(Camel):
    candidates: list[Candidate] | None = None
    prompt_feedback: Feedback | None = None
    usage_metadata: Counts | None = None
    model_version: str | None = None


def read(events: Iterator[Json], prompt: Prompt, draft: Draft) -> Reply:
    counts = Counts()
    signatures: dict[int, str] = {}  # by the index of their part
    served_model, finish_reason = prompt.model_id, None
    for chunk in (convert(event, Chunk) for event in events):
        served_model = chunk.model_version or served_model
        if chunk.usage_metadata and chunk.usage_metadata != Counts():
            counts = chunk.usage_metadata
        if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
            finish_reason = "SAFETY"
        for candidate in (chunk.candidates or [])[:1]:
            if candidate.finish_reason != "FINISH_REASON_UNSPECIFIED":
                finish_reason = candidate.finish_reason or finish_reason
            for part in (candidate.content or Content()).parts or ():
                _take(part, draft, signatures)
    if not finish_reason:
        raise ProviderError(Cause.CUT_OFF)
    charge = Charge(served_model, _usage(counts))
    if finish_reason not in STOPS:
        cause = FAILURES.get(finish_reason.removeprefix("IMAGE_"), Cause.UNREADABLE)
        raise ProviderError(cause, Complaint(type=finish_reason[:100], words=finish_reason), charge)
    return Reply(
        _content(draft, signatures, prompt.provider), STOPS[finish_reason], charge, max_tokens=prompt.max_tokens
    )


def _take(given: ContentPart, draft: Draft, signatures: dict[int, str]) -> None:
    if given.thought:
        return draft.write("thinking", given.text)
    if given.function_call and given.function_call.name:
        draft.end_words()
        draft.add(draft.begin("tool_call", given.function_call.name), dumps(given.function_call.args or {}))
    else:
        draft.write("text", given.text)
    if given.thought_signature and draft.parts:  # a text's signature comes last, on an empty part
        draft.keep(len(given.thought_signature))
        signatures.setdefault(draft.parts[-1].index, given.thought_signature)
        draft.end_words()


def _content(draft: Draft, signatures: dict[int, str], provider: str) -> list[ReplyBlock]:
    content: list[ReplyBlock] = []
    for part in draft.parts:
        native = {"thoughtSignature": signatures[part.index]} if part.index in signatures else None
        if part.kind == "text":
            content.append(Text(part.text).with_native(provider, native))
        elif part.kind == "tool_call":
            content += [call.with_native(provider, native) for call in tool_use(part, part.text, was_cut=False)]
    return content


def _usage(counts: Counts) -> Usage:
    thoughts = counts.thoughts_token_count or 0
    return Usage.of_totals(
        prompt=(counts.prompt_token_count or 0) + (counts.tool_use_prompt_token_count or 0),
        completion=(counts.candidates_token_count or 0) + thoughts,
        cache_read=counts.cached_content_token_count or 0,
        reasoning=thoughts,
    )
