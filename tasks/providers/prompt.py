"""One model call, in terms that belong to no provider."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec import Raw

from models.catalog import Model
from models.codec import Json, deeper_than, dumps
from models.ids import new_id
from models.tools import Tool
from tasks.context import Entry
from tasks.providers.failures import ProviderError
from tasks.providers.wire import parse

OnText = Callable[[int, str, bool], None]  # content index, text, and whether it is thinking
Render = Callable[["Prompt", Entry], list[Json]]

MAX_INPUT_DEPTH = 64


@dataclass
class Prompt:
    provider: str
    model_id: str
    model: Model
    api_key: str = field(repr=False)
    spec: Json
    entries: list[Entry]
    tools: list[Tool] = field(default_factory=list)
    tool_choice: Json = field(default_factory=lambda: {"mode": "auto"})
    allowance: int | None = None  # output tokens that the turn's limits leave
    searches_done: int = 0
    may_be_empty: bool = False  # the model owes no more words
    replays_reasoning: bool = True

    @property
    def max_tokens(self) -> int | None:
        return min(filter(None, (self.allowance, self.model.max_output_tokens)), default=None)

    @property
    def temperature(self) -> float | None:
        return self.spec.get("sampling", {}).get("temperature")

    @property
    def effort(self) -> str | None:
        return self.spec.get("reasoning", {}).get("effort")

    @property
    def thinking_budget(self) -> int | None:
        """Shrinks to stay below the call's allowance, and lapses under the providers' minimum."""
        budget = min(int(self.spec.get("reasoning", {}).get("budget_tokens", 0)), (self.max_tokens or 1) - 1)
        return budget if budget >= 1024 else None

    def native(self, block: Json) -> Json | None:
        """What this provider attached to a block, for replay to it and to no other."""
        return block.get(f"_{self.provider}") if self.replays_reasoning else None

    def history(self, render: Render, entries: list[Entry]) -> list[Raw]:
        dialect, bound = f"{self.provider} {self.replays_reasoning}", partial(render, self)
        return [item for entry in entries for item in entry.on_wire(dialect, bound)]


def present(**members: Any) -> Json:
    return {name: value for name, value in members.items() if value is not None}


def tool_use(name: str, arguments: str | Json, *, was_cut: bool = False) -> list[Json]:
    """The call as a block under an ID of ours; nothing if the reply was cut off inside it."""
    try:
        value = parse(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except ValueError:
        value = None
    if isinstance(value, dict) and name and not deeper_than(value, MAX_INPUT_DEPTH):
        return [{"type": "tool_use", "id": new_id("tcal"), "name": name, "input": value}]
    if was_cut:
        return []
    raise ProviderError("invalid_response")


def result_content(block: Json) -> str | list[Json]:
    """A string or an array of content blocks as it is; any other value as compact JSON."""
    content = block["content"]
    if isinstance(content, str) or (isinstance(content, list) and content and all(map(_is_content_block, content))):
        return content
    return dumps(content)


def _is_content_block(item: Any) -> bool:
    match item:
        case {"type": "text", "text": str(text), **others}:
            return bool(text.strip()) and not others
        case {"type": "image" | "document", "source": {"media_type": str(), "data": str()}}:
            return True
    return False


def result_text(block: Json) -> str:
    """For providers whose tool results are only text."""
    content = result_content(block)
    if isinstance(content, str):
        return content
    return "\n".join(
        part["text"] if part["type"] == "text" else f"[The {part['type']} is not shown.]" for part in content
    )


def data_url(source: Json) -> str:
    return f"data:{source['media_type']};base64,{source['data']}"
