"""A Messages stream as a Reply."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec import convert, structs

from models.codec import Json, encode
from models.domain.blocks import Native, ReplyBlock, ServerToolUse, Text
from models.domain.reply import Charge, Reply, Stop
from models.domain.usage import Usage
from tasks.providers.anthropic.writing import max_tokens
from tasks.providers.draft import Draft, Kind, Part, tool_use
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import Count, Shape

KINDS: dict[str, Kind] = {"text": "text", "thinking": "thinking", "tool_use": "tool_call"}
STOPS: dict[str, Stop] = {"max_tokens": "length", "model_context_window_exceeded": "length", "pause_turn": "paused"}
FAILURES = {"refusal": Cause.REFUSAL, "schema_enforcement_failed": Cause.GARBLED_CALL}


class Start(Shape):
    type: str
    id: str = ""
    name: str = ""
    input: Any = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    citations: list[Json] | None = None


class Delta(Shape):
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    citation: Json | None = None
    stop_reason: str | None = None


class Message(Shape):
    model: str | None = None
    usage: Json | None = None
    content: list[Json] | None = None
    stop_reason: str | None = None


class Event(Shape):
    type: str = ""
    index: int = 0
    delta: Delta | None = None
    content_block: Json | None = None
    message: Message | None = None
    usage: Json | None = None


class OutputDetails(Shape):
    thinking_tokens: Count = None


class ServerToolCounts(Shape):
    web_search_requests: Count = None


class Counts(Shape):
    server_tool_use: ServerToolCounts | None = None
    input_tokens: Count = None
    output_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None
    output_tokens_details: OutputDetails | None = None


@dataclass
class OpenBlock:
    as_sent: Json
    start: Start
    part: Part
    signature: str = ""
    citations: list[Json] = field(default_factory=list)


def read(events: Iterator[Json], prompt: Prompt, draft: Draft) -> Reply:
    blocks: dict[int, OpenBlock] = {}
    counts: Json = {}
    served_model, stop_reason, is_whole = prompt.model_id, None, False
    for event in (convert(raw, Event) for raw in events):
        if event.type == "content_block_delta" and event.delta and event.index in blocks:
            _add(blocks[event.index], event.delta, draft)
        elif event.type == "content_block_start" and event.content_block:
            blocks[event.index] = _begin(event.content_block, draft)
        elif event.type == "content_block_stop" and event.index in blocks:
            draft.end(blocks[event.index].part)
        elif event.type == "message_start" and (message := event.message):
            counts, served_model, stop_reason = message.usage or {}, message.model or served_model, message.stop_reason
            blocks = {index: _begin(block, draft) for index, block in enumerate(message.content or ())}
            draft.prompt_usage = _usage(convert(counts, Counts)) if counts else None
        elif event.type == "message_delta":
            counts |= present(**event.usage or {})
            stop_reason = (event.delta and event.delta.stop_reason) or stop_reason
        elif is_whole := event.type == "message_stop":
            break
    if not (is_whole or stop_reason):
        raise ProviderError(Cause.CUT_OFF)
    counted = convert(counts, Counts)
    results = [
        block.as_sent.get("content") for block in blocks.values() if block.start.type == "web_search_tool_result"
    ]
    charge = Charge(served_model, _usage(counted), _paid_searches(counted, results))
    if stop_reason in FAILURES:
        raise ProviderError(FAILURES[stop_reason], charge=charge)
    stop = STOPS.get(stop_reason or "", "done")
    content = [
        finished for block in blocks.values() for finished in _finish(block, prompt.provider, was_cut=stop == "length")
    ]
    return Reply(_mark_unpaired(content, prompt.provider), stop, charge, len(results), max_tokens(prompt))


def _begin(as_sent: Json, draft: Draft) -> OpenBlock:
    start = convert(as_sent, Start)
    part = draft.begin(KINDS.get(start.type, "other"), start.name)
    draft.keep(len(encode(as_sent)))
    draft.add(part, start.text or start.thinking)
    return OpenBlock(as_sent, start, part, start.signature or "", start.citations or [])


def _add(block: OpenBlock, delta: Delta, draft: Draft) -> None:
    draft.add(block.part, delta.text or delta.thinking or delta.partial_json)
    if delta.signature:
        draft.keep(len(delta.signature))
        block.signature += delta.signature
    if delta.citation:
        draft.keep(len(encode(delta.citation)))
        block.citations.append(delta.citation)


def _finish(block: OpenBlock, provider: str, *, was_cut: bool) -> list[ReplyBlock]:
    start, text = block.start, block.part.text
    match start.type:
        case "text":
            shown = [
                {name: value for name, value in one.items() if name != "encrypted_index"} for one in block.citations
            ]
            return (
                [Text(text, shown).with_native(provider, {"citations": block.citations} if shown else None)]
                if text
                else []
            )
        case "tool_use":
            return [*tool_use(block.part, text or start.input, was_cut=was_cut)]
        case "server_tool_use" | "mcp_tool_use":
            return [
                ServerToolUse(start.id, start.name, call.input).with_native(
                    provider, block.as_sent | {"input": call.input}
                )
                for call in tool_use(block.part, text or start.input, was_cut=was_cut)
            ]
        case "thinking":
            signed = block.as_sent | {"thinking": text, "signature": block.signature}
            return [Native().with_native(provider, signed)] if block.signature else []
    return [Native().with_native(provider, block.as_sent)]


def _mark_unpaired(content: list[ReplyBlock], provider: str) -> list[ReplyBlock]:
    """Half of a search is valid only while its turn goes on to the other half."""
    natives = [block.native(provider) or {} for block in content]
    asked = {str(native["id"]) for native in natives if "id" in native}
    unpaired = asked ^ {str(native["tool_use_id"]) for native in natives if "tool_use_id" in native}
    return [
        structs.replace(block, for_this_turn_only=True)
        if str(native.get("id") or native.get("tool_use_id")) in unpaired
        else block
        for block, native in zip(content, natives, strict=True)
    ]


def _paid_searches(counts: Counts, results: list[Any]) -> int:
    """One that failed has an object for its result, and is not charged."""
    reported = (counts.server_tool_use or ServerToolCounts()).web_search_requests
    return sum(isinstance(result, list) for result in results) if reported is None else reported


def _usage(counts: Counts) -> Usage:
    return Usage(
        input_tokens=counts.input_tokens or 0,
        output_tokens=counts.output_tokens or 0,
        cache_creation_input_tokens=counts.cache_creation_input_tokens or 0,
        cache_read_input_tokens=counts.cache_read_input_tokens or 0,
        reasoning_tokens=(counts.output_tokens_details or OutputDetails()).thinking_tokens or 0,
    )
