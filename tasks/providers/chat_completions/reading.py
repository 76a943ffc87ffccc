"""A Chat Completions stream as a Reply."""

from collections.abc import Iterator
from typing import Any

from msgspec import convert

from models.codec import Json, encode
from models.domain.blocks import Native, ReplyBlock, Text
from models.domain.reply import Charge, Reply
from models.domain.usage import Usage
from tasks.providers import complaints
from tasks.providers.chat_completions.calls import Calls, Fragment
from tasks.providers.draft import Draft
from tasks.providers.failures import Cause, Complaint, ProviderError
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import DONE, Count, Shape

# Any other finish_reason means that the model finished.
LENGTHS = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
REFUSALS = ("content_filter", "content_filtered", "refusal", "sensitive", "safety", "recitation", "prohibited_content")
FAILURES = {
    **dict.fromkeys((*REFUSALS, "guardrail_intervened"), Cause.REFUSAL),
    **dict.fromkeys(("abort", "error", "network_error", "insufficient_system_resource"), Cause.OUTAGE),
    "malformed_function_call": Cause.GARBLED_CALL,
}


class ContentPart(Shape):
    type: str = ""
    text: str | None = None
    thinking: "str | list[ContentPart] | None" = None


class Delta(Shape):
    content: str | list[ContentPart] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[Fragment] | None = None


class Choice(Shape):
    delta: Delta | None = None
    message: Delta | None = None  # from a server that answers in one piece
    finish_reason: str | None = None
    error: Json | None = None


class PromptDetails(Shape):
    cached_tokens: Count = None
    cache_write_tokens: Count = None


class CompletionDetails(Shape):
    reasoning_tokens: Count = None


class Counts(Shape):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    total_tokens: Count = None
    prompt_tokens_details: PromptDetails | None = None
    completion_tokens_details: CompletionDetails | None = None
    prompt_cache_hit_tokens: Count = None
    num_cached_tokens: Count = None
    reasoning_tokens: Count = None


class Chunk(Shape):
    model: str | None = None
    choices: list[Choice] | None = None
    usage: Counts | None = None


def read(events: Iterator[Json], prompt: Prompt, draft: Draft) -> Reply:
    reader = _Reader(prompt, draft)
    for event in events:
        if event is DONE:
            return reader.reply()
        reader.take(convert(event, Chunk))
    if not reader.finish_reason:
        raise ProviderError(Cause.CUT_OFF)
    return reader.reply()


class _Reader:
    def __init__(self, prompt: Prompt, draft: Draft) -> None:
        self._prompt, self._draft, self._calls = prompt, draft, Calls(draft)
        self._served_model, self._counts = prompt.model_id, Counts()
        self._reasoning_member: str | None = None  # which is where it must go back
        self._reasoning_details: list[Json] = []
        self._has_refused = False
        self.finish_reason = ""

    def take(self, chunk: Chunk) -> None:
        self._served_model = chunk.model or self._served_model
        if chunk.usage and (chunk.usage.prompt_tokens or chunk.usage.completion_tokens):
            self._counts = chunk.usage
        for choice in (chunk.choices or [])[:1]:
            if choice.error:
                raise complaints.from_event(choice.error)
            if self.finish_reason not in FAILURES:
                self.finish_reason = (choice.finish_reason or self.finish_reason).lower()
            if delta := choice.delta or (None if self._draft.parts else choice.message):
                self._take_reasoning(delta)
                self._take_content(delta.content)
                self._has_refused |= bool(delta.refusal)
                for fragment in delta.tool_calls or ():
                    self._calls.take(fragment)

    def _take_content(self, content: str | list[ContentPart] | None) -> None:
        if not isinstance(content, list):
            return self._draft.write("text", content)
        for part in content:
            if part.type == "text":
                self._draft.write("text", part.text)
            elif isinstance(part.thinking, list):
                self._draft.write("thinking", "".join(one.text or "" for one in part.thinking))
            else:
                self._draft.write("thinking", part.thinking)

    def _take_reasoning(self, delta: Delta) -> None:
        """Servers that send more than one of these members put the same words in each."""
        details = delta.reasoning_details or []
        for detail in details:
            self._take_detail(detail)
        if delta.reasoning_content:
            self._reasoning_member, words = "reasoning_content", delta.reasoning_content
        elif delta.reasoning and isinstance(delta.reasoning, str):
            self._reasoning_member, words = "reasoning", delta.reasoning
        else:
            words = "".join(str(detail.get("text") or detail.get("summary") or "") for detail in details)
        self._draft.write("thinking", words)

    def _take_detail(self, detail: Json) -> None:
        """A detail's words come in pieces, and its signature after them."""
        self._draft.keep(len(encode(detail)))
        last = self._reasoning_details[-1] if self._reasoning_details else {}
        is_same = last and all(last.get(member) == detail.get(member) for member in ("type", "index"))
        if not is_same or "data" in detail or last.get("signature"):
            return self._reasoning_details.append(detail)
        words = {name: f"{last.get(name) or ''}{detail[name] or ''}" for name in ("text", "summary") if name in detail}
        last |= present(**detail) | words

    def reply(self) -> Reply:
        charge = Charge(self._served_model, _usage(self._counts))
        if cause := Cause.REFUSAL if self._has_refused else FAILURES.get(self.finish_reason):
            raise ProviderError(cause, Complaint(type=self.finish_reason[:100] or None), charge)
        provider, was_cut = self._prompt.provider, self.finish_reason in LENGTHS
        content: list[ReplyBlock] = []
        if reasoning := self._reasoning():
            content.append(Native().with_native(provider, reasoning))
        if text := self._draft.text_of("text"):
            content.append(Text(text))
        content += self._calls.blocks(provider, was_cut=was_cut)
        return Reply(content, "length" if was_cut else "done", charge, max_tokens=self._prompt.max_tokens)

    def _reasoning(self) -> Json:
        words = {self._reasoning_member: self._draft.text_of("thinking")} if self._reasoning_member else {}
        return words | present(reasoning_details=self._reasoning_details or None)


def _usage(counts: Counts) -> Usage:
    cache = counts.prompt_tokens_details or PromptDetails()
    completion = counts.completion_tokens_details or CompletionDetails()
    return Usage.of_totals(
        prompt=counts.prompt_tokens or 0,
        completion=counts.completion_tokens or 0,
        total=counts.total_tokens or 0,
        cache_read=cache.cached_tokens or counts.prompt_cache_hit_tokens or counts.num_cached_tokens or 0,
        cache_written=cache.cache_write_tokens or 0,
        reasoning=completion.reasoning_tokens or counts.reasoning_tokens or 0,
    )
