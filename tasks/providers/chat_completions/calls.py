"""Puts tool calls together from their fragments. No one member says reliably which call a fragment belongs to."""

from dataclasses import dataclass
from typing import Any

from models.codec import Json, dumps
from models.domain.blocks import ToolUse
from tasks.providers.draft import Draft, Part, tool_use
from tasks.providers.wire import Shape, parse


class Function(Shape):
    name: str | None = None
    arguments: Any = None


class Fragment(Shape):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: Json | None = None  # Gemini's signature, which it wants back


@dataclass
class Call:
    index: int | None
    id: str | None
    part: Part
    extra_content: Json | None = None

    @property
    def is_whole(self) -> bool:
        """Whether its arguments are already a whole object."""
        if not self.part.pieces or not self.part.pieces[-1].rstrip().endswith("}"):
            return False
        try:
            return isinstance(parse(self.part.text), dict)
        except ValueError:
            return False


class Calls:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._calls: list[Call] = []

    def take(self, fragment: Fragment) -> None:
        function = fragment.function or Function()
        name, arguments = (function.name or "").strip(), function.arguments
        text = "" if arguments is None else arguments if isinstance(arguments, str) else dumps(arguments)
        call = self._latest_like(fragment)
        if call is None or (name and _is_another(call, fragment, name, text)):
            if not (name or text or fragment.id):
                return
            self._draft.end_words()
            self._calls.append(call := Call(fragment.index, fragment.id, self._draft.begin("tool_call", name)))
        call.part.tool_name = call.part.tool_name or name
        call.extra_content = fragment.extra_content or call.extra_content
        if text.startswith("{") and call.is_whole:
            if text == call.part.text:  # a last chunk may say it all again
                return
            if call.part.text == "{}":  # and a first one may hold only this
                call.part.pieces.clear()
        self._draft.add(call.part, text)

    def _latest_like(self, fragment: Fragment) -> Call | None:
        in_place = [call for call in self._calls if fragment.index in (None, call.index)]
        named = [call for call in in_place or self._calls if fragment.id and call.id == fragment.id]
        if named and (in_place or not (fragment.function and fragment.function.name)):
            return named[-1]
        return in_place[-1] if in_place else None

    def blocks(self, provider: str, *, was_cut: bool) -> list[ToolUse]:
        return [
            block.with_native(provider, call.extra_content and {"extra_content": call.extra_content})
            for call in self._calls
            for block in tool_use(call.part, call.part.text, was_cut=was_cut)
        ]


def _is_another(call: Call, fragment: Fragment, name: str, text: str) -> bool:
    """For a fragment that has a name. Some servers give every call one index, and some every fragment a new ID."""
    if call.part.tool_name not in ("", name):
        return True
    if fragment.id and call.id and fragment.id != call.id:
        return bool(call.part.tool_name) and (call.is_whole or not text or text.lstrip().startswith("{"))
    is_repeat = bool(fragment.id) and text == call.part.text
    return text.lstrip().startswith("{") and call.is_whole and not is_repeat
