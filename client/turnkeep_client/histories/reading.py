"""A stored list of messages, as a history that turnkeep and every provider take."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import AwareDatetime, TypeAdapter, ValidationError

from turnkeep_client.histories import parts
from turnkeep_client.resources import Json

MAX_BLOCKS, MAX_MEDIA = 64, 8
NO_RESULT = {"content": "No result of this call was stored. It may have run.", "is_error": True}
NOT_KEPT = ("name", "audio", "annotations", "reasoning", "reasoning_content", "reasoning_details")

_ANY, _TIME = TypeAdapter[Any](Any), TypeAdapter[AwareDatetime](AwareDatetime)


@dataclass(frozen=True)
class Loss:
    index: int
    """Of the message, in the list that was given."""
    what: str

    def __str__(self) -> str:
        return f"message {self.index}: {self.what}"


@dataclass
class Step:
    """A message, with the results of its calls. The two are never sent apart."""

    index: int
    message: Json
    answers: list[Json] = field(default_factory=list)  # whole `tool` messages
    results: list[Json] = field(default_factory=list)  # blocks, for one more

    @property
    def messages(self) -> list[Json]:
        marks = {name: value for name, value in self.message.items() if name != "phase"}
        last = [marks | {"role": "tool", "content": self.results}] if self.results else []
        return [self.message, *self.answers, *last]


class History:
    def __init__(self, stored: Iterable[Any]) -> None:
        self.steps: list[Step] = []
        self.instructions: list[str] = []
        self.losses: list[Loss] = []
        self._unanswered: dict[str, list[Json]] = {}  # the results still to be filled in, by the stored ID or name
        for self._index, given in enumerate(stored):
            message = _ANY.dump_python(given, mode="json")  # it may be, or hold, an SDK's object
            if not isinstance(message, dict):
                raise TypeError(f"Message {self._index} is not a dict or a pydantic model.")
            self._take(message)
        for step in self.steps:
            for result in (result for result in step.results if "content" not in result):
                result |= NO_RESULT
                self.losses.append(Loss(step.index, "a tool call had no result, and is given an error for one"))

    def _lose(self, what: str) -> None:
        self.losses.append(Loss(self._index, what))

    def _take(self, message: Json) -> None:
        role, content = str(message.get("role") or message.get("type")).lower(), parts.listed(message.get("content"))
        results = [part for part in content if part["type"] == "tool_result"]
        for result in results:
            self._answer(result.get("tool_use_id"), result.get("content"), is_error=bool(result.get("is_error")))
        content = [part for part in content if part["type"] != "tool_result"]
        if role in ("system", "developer"):
            self.instructions += [block["text"] for block in parts.blocks(content, self._lose, takes_media=False)]
            self._lose(f"a {role} message, whose text is in `instructions` for you to pass to each turn")
        elif role in ("user", "assistant"):
            if content or not results:
                self._say(role, message, content)
        elif role == "function_call":
            self._say("assistant", {"function_call": message}, [])
        elif role in ("tool", "function", "function_call_output"):
            if not results:
                named = message.get("tool_call_id") or message.get("call_id") or message.get("name")
                self._answer(named, message.get("output", message.get("content")))
        else:
            self._lose(f"a message of role or type {role}")

    def _say(self, role: str, message: Json, content: list[Json]) -> None:
        for name in filter(message.get, NOT_KEPT):
            self._lose(f"its `{name}`")
        calls = list(_calls(message, content)) if role == "assistant" else []
        words = [part for part in content if not (calls and part["type"] == "tool_use")]
        blocks = list(
            parts.blocks(words + parts.listed(message.get("refusal")), self._lose, takes_media=role == "user")
        )
        pieces, time = _within_limits(blocks), self._time(message)
        if not blocks and not calls:
            return self._lose("a message with nothing to keep")
        self.steps += [Step(self._index, {"role": role, "content": piece, **time}) for piece in pieces]
        self._open(self.steps[-1], calls)

    def _open(self, step: Step, calls: list[Json]) -> None:
        opened: dict[str, list[Json]] = {}
        for number, call in enumerate(calls):
            name, given = str(call.get("name") or "unnamed"), call.get("arguments", call.get("input"))
            use = {"type": "tool_use", "id": str(number), "name": name, "input": parts.arguments(given, self._lose)}
            step.message["content"].append(use)
            step.results.append({"type": "tool_result", "tool_use_id": use["id"]})
            opened.setdefault(str(call.get("call_id") or call.get("id") or name), []).append(step.results[-1])
        self._unanswered |= opened  # some servers use an ID again in each reply

    def _answer(self, named: Any, content: Any, *, is_error: bool = False) -> None:
        if waiting := self._unanswered.get(str(named)):
            waiting.pop(0).update(content=parts.result(content, self._lose), is_error=is_error)
        else:
            self._lose("a tool result that answers no open call")

    def _time(self, message: Json) -> Json:
        if message.get("created_at") is None:
            return {}
        try:
            return {"created_at": _TIME.validate_python(message["created_at"]).isoformat()}
        except ValidationError:
            self._lose("its `created_at`, which is not a time with a zone")
            return {}


def _calls(message: Json, content: list[Json]) -> Iterator[Json]:
    yield from (part for part in content if part["type"] == "tool_use")
    for call in message.get("tool_calls") or ():
        yield (call.get("function") or call.get("custom") or call) | {"id": call.get("id")}
    if message.get("function_call"):
        yield message["function_call"]


def _within_limits(blocks: list[Json]) -> list[list[Json]]:
    """As several messages, if it has more blocks or media than one takes."""
    pieces: list[list[Json]] = [[]]
    for block in blocks:
        sizes = [len(one["source"]["data"]) for one in [*pieces[-1], block] if "source" in one]
        is_full = len(pieces[-1]) == MAX_BLOCKS or len(sizes) > MAX_MEDIA or sum(sizes) > parts.MAX_MEDIUM_BYTES
        if is_full and pieces[-1]:
            pieces.append([])
        pieces[-1].append(block)
    return pieces
