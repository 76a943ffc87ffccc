"""A Responses stream as a Reply."""

from collections.abc import Iterator
from typing import Any

from msgspec import convert

from models.codec import Json, encode
from models.domain.blocks import Native, ReplyBlock, Text
from models.domain.reply import Charge, Reply
from models.domain.usage import Usage
from tasks.providers import complaints
from tasks.providers.draft import Draft, Kind, Part, tool_use
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import Count, Shape

DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
    "response.function_call_arguments.delta": "tool_call",
}
ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class Delta(Shape):
    delta: str = ""
    output_index: int = 0


class ItemEvent(Shape):
    item: Json
    output_index: int | None = None


class Content(Shape):
    type: str = ""
    text: str | None = None


class Item(Shape):
    """A message or a function call."""

    type: str
    id: str | None = None
    status: str | None = None
    phase: str | None = None
    content: list[Content] | None = None
    name: str = ""
    arguments: Any = None


class InputDetails(Shape):
    cached_tokens: Count = None
    cache_write_tokens: Count = None


class OutputDetails(Shape):
    reasoning_tokens: Count = None


class Counts(Shape):
    input_tokens: Count = None
    output_tokens: Count = None
    total_tokens: Count = None
    input_tokens_details: InputDetails | None = None
    output_tokens_details: OutputDetails | None = None


class Response(Shape):
    model: str | None = None
    status: str | None = None
    output: list[Json] | None = None
    usage: Counts | None = None
    error: Json | None = None
    incomplete_details: Json | None = None


def read(events: Iterator[Json], prompt: Prompt, draft: Draft) -> Reply:
    reader = _Reader(prompt, draft)
    for event in events:
        kind = str(event.get("type"))
        if kind in DELTAS:
            reader.add(DELTAS[kind], convert(event, Delta))
        elif kind == "response.output_item.added":
            reader.begin_item(convert(event, ItemEvent))
        elif kind == "response.output_item.done":
            reader.end_item(convert(event, ItemEvent))
        elif kind in ENDINGS or event.get("object") == "response":
            return reader.finish(convert(event.get("response", event), Response), kind.removeprefix("response."))
    raise ProviderError(Cause.CUT_OFF)


class _Reader:
    """Deltas are for previews. The reply is made of the finished items."""

    def __init__(self, prompt: Prompt, draft: Draft) -> None:
        self._prompt, self._draft = prompt, draft
        self._parts: dict[int | None, Part] = {}
        self._finished: list[tuple[Json, Part | None]] = []

    def begin_item(self, event: ItemEvent) -> None:
        if event.item.get("type") == "function_call":
            self._parts[event.output_index] = self._draft.begin("tool_call", convert(event.item, Item).name)

    def add(self, kind: Kind, event: Delta) -> None:
        part = self._parts.get(event.output_index)
        if not part or part.kind != kind or part.is_ended:
            if kind == "tool_call":
                return
            part = self._parts[event.output_index] = self._draft.begin(kind)
        self._draft.add(part, event.delta)

    def end_item(self, event: ItemEvent) -> None:
        if part := self._parts.pop(event.output_index, None):
            self._draft.end(part)
        if event.item.get("type") in ("message", "function_call", "reasoning"):
            self._draft.keep(0 if part else len(encode(event.item)))
            self._finished.append((event.item, part))

    def finish(self, response: Response, ending: str) -> Reply:
        charge = Charge(response.model or self._prompt.model_id, _usage(response.usage or Counts()))
        if "failed" in (ending, response.status):
            error = complaints.from_event(response.error or {})
            error.charge = charge if response.usage else None
            raise error
        was_cut = "incomplete" in (ending, response.status)
        # The finished items are the better copy, but some servers leave some of them out.
        listed = [item for item in response.output or () if item.get("type") in ("message", "function_call")]
        streamed = [item for item, _ in self._finished if item["type"] != "reasoning"]
        if len(streamed) < len(listed):
            self._finished = [(item, None) for item in response.output or ()]
        if (response.incomplete_details or {}).get("reason") == "content_filter" or any(
            map(_refuses, listed + streamed)
        ):
            raise ProviderError(Cause.REFUSAL, charge=charge)
        content = self._content(was_cut)
        return Reply(content, "length" if was_cut else "done", charge, max_tokens=self._prompt.max_tokens)

    def _content(self, was_cut: bool) -> list[ReplyBlock]:
        """A reasoning item and the item after it name each other, so they are kept together or not at all."""
        provider = self._prompt.provider
        content: list[ReplyBlock] = []
        reasoning: list[ReplyBlock] = []
        for as_sent, part in self._finished:
            if as_sent.get("type") == "reasoning" and as_sent.get("encrypted_content"):
                reasoning.append(Native().with_native(provider, present(**as_sent | {"status": None})))
            elif as_sent.get("type") in ("message", "function_call"):
                item = convert(as_sent, Item)
                identity = {"id": item.id, "status": "completed"} if reasoning else {}
                if block := self._block(item, part, was_cut):
                    content += [*reasoning, block.with_native(provider, present(**identity, phase=item.phase))]
                reasoning = []
        return content

    def _block(self, item: Item, part: Part | None, was_cut: bool) -> ReplyBlock | None:
        if item.type == "message":
            text = "".join(one.text or "" for one in item.content or ())
            return Text(text) if text else None
        if item.status == "incomplete":
            return None
        part = part if part and part.kind == "tool_call" else self._draft.begin("tool_call")
        part.tool_name = item.name
        return next(iter(tool_use(part, item.arguments, was_cut=was_cut)), None)


def _refuses(item: Json) -> bool:
    return any(one.type == "refusal" for one in convert(item, Item).content or ())


def _usage(counts: Counts) -> Usage:
    cache, output = counts.input_tokens_details or InputDetails(), counts.output_tokens_details or OutputDetails()
    return Usage.of_totals(
        prompt=counts.input_tokens or 0,
        completion=counts.output_tokens or 0,
        total=counts.total_tokens or 0,
        cache_read=cache.cached_tokens or 0,
        cache_written=cache.cache_write_tokens or 0,
        reasoning=output.reasoning_tokens or 0,
    )
