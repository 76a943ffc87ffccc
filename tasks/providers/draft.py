"""A reply as it arrives: its parts, each begun, added to and ended."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from models.codec import deeper_than, dumps
from models.domain.blocks import Native, ReplyBlock, Text, ToolUse
from models.domain.usage import Usage
from models.ids import new_id
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.wire import parse

MAX_CHARACTERS, MAX_PARTS = 16 << 20, 4096
MAX_INPUT_DEPTH, MAX_QUOTED_CHARACTERS = 64, 2000

Kind = Literal["text", "thinking", "tool_call", "other"]


@dataclass(slots=True)
class Part:
    index: int
    kind: Kind
    call_id: str = ""  # ours, for a tool call
    tool_name: str = ""
    pieces: list[str] = field(default_factory=list)
    is_ended: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)


Step = Literal["begin", "add", "end"]
Watcher = Callable[[Step, Part, str], None]


def unwatched(step: Step, part: Part, text: str) -> None:
    pass


class Draft:
    def __init__(self, watcher: Watcher = unwatched) -> None:
        self.parts: list[Part] = []
        self.request_checksum: int | None = None  # of what was sent for it
        self.prompt_usage: Usage | None = None  # if the provider tells it before the end
        self.began_at: float | None = None
        self._watcher, self._room = watcher, MAX_CHARACTERS

    def begin(self, kind: Kind, tool_name: str = "") -> Part:
        if len(self.parts) == MAX_PARTS:
            raise ProviderError(Cause.TOO_LARGE)
        self.began_at = self.began_at or time.monotonic()
        part = Part(len(self.parts), kind, new_id("tcal") if kind == "tool_call" else "", tool_name)
        self.parts.append(part)
        self._watcher("begin", part, "")
        return part

    def add(self, part: Part, text: str | None) -> None:
        if text:
            self.keep(len(text))
            part.pieces.append(text)
            self._watcher("add", part, text)

    def end(self, part: Part) -> None:
        if not part.is_ended:
            part.is_ended = True
            self._watcher("end", part, "")

    def write(self, kind: Literal["text", "thinking"], text: str | None) -> None:
        """For protocols with no boundaries of their own, where a change of kind is one."""
        if not text:
            return
        if not self.parts or self.parts[-1].kind != kind or self.parts[-1].is_ended:
            self.end_words()
            self.begin(kind)
        self.add(self.parts[-1], text)

    def end_words(self) -> None:
        if self.parts and self.parts[-1].kind != "tool_call":
            self.end(self.parts[-1])

    def keep(self, size: int) -> None:
        """Counts what an adapter holds on to against the limit of a reply."""
        self._room -= size
        if self._room < 0:
            raise ProviderError(Cause.TOO_LARGE)

    def words(self) -> list[ReplyBlock]:
        """All of its text and reasoning that has been previewed."""
        spoken = (part for part in self.parts if part.pieces and part.kind in ("text", "thinking"))
        return [Text(part.text) if part.kind == "text" else Native(thought=part.text) for part in spoken]

    def text_of(self, kind: Kind) -> str:
        return "".join(part.text for part in self.parts if part.kind == kind)


def tool_use(part: Part, arguments: Any, *, was_cut: bool) -> list[ToolUse]:
    """The call as a block; nothing if the reply was cut off inside it. `arguments` is JSON, or a value already."""
    value = arguments
    try:
        for _ in range(2):  # some servers encode them twice
            if isinstance(value, str):
                value = parse(value) if value.strip() else None
    except ValueError:
        value = arguments
    if was_cut and not isinstance(value, dict):
        return []
    if value is None or (isinstance(value, dict) and not deeper_than(value, MAX_INPUT_DEPTH)):
        return [ToolUse(part.call_id, part.tool_name, value or {})]
    written = arguments if isinstance(arguments, str) else dumps(arguments)
    return [ToolUse(part.call_id, part.tool_name, {}, unreadable_input=written[:MAX_QUOTED_CHARACTERS])]
