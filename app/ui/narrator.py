"""From one turn's events to cues. A stream and the history are both told by it, and so agree."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from app.streams import events
from app.streams.of_chat import waits_for_browser
from app.ui import cues
from app.ui.cues import Cue
from app.ui.step import Step, Words, words_of
from models.codec import dumps
from models.domain.blocks import ServerToolUse, Text, ToolResult, ToolUse
from models.domain.sessions import Message
from models.domain.tokens import Grant
from models.domain.turns import Turn

HIDDEN_ERROR = "The tool failed."


class Known(Struct):
    """What a page already holds of the turn."""

    through_sequence: int = 0
    offered: set[str] = set()  # the calls that it has been given to run
    asked: set[str] = set()  # and to approve


class Narrator:
    def __init__(self, grant: Grant, turn: Turn, known: Known | None = None) -> None:
        self._grant, self._turn, self._known = grant, turn, known or Known()
        self._sequence = turn.first_sequence - 1
        self._step: Step | None = None  # that has been previewed, and is not yet stored
        self._has_lost_previews = False
        self._shown_calls: set[str] = set()  # of those that are open, the ones whose results it may see

    def hear(self, event: events.Event) -> Iterator[Cue]:
        match event:
            case events.BlockBegan() | events.BlockGrew():
                yield from self._preview(event)
            case events.PreviewsWithdrawn(were_some_lost=True):  # what the page has may yet be the reply's beginning
                self._has_lost_previews = True
            case events.PreviewsWithdrawn():
                yield from self._retract()
            case events.TurnRead(turn, messages, is_up_to_date):
                yield from self.tell(turn, messages)
                yield from self.ask() if is_up_to_date else ()
            case events.Closed(reason="terminal"):
                yield from self._retract()
                yield self.ending()
            case events.Closed():
                yield from self._step.end_words() if self._step else ()
                yield cues.Ended("disconnected")

    def tell(self, turn: Turn, messages: Iterable[Message]) -> Iterator[Cue]:
        """A nudge is the backend's word to the model, and is left out."""
        if turn.has_begun and not self._turn.has_begun:
            yield cues.LeftLine(turn.first_sequence)
        self._turn = turn
        for message in messages:
            told = list(self._reply(message)) if message.role == "assistant" else []
            told += [self._answer(block) for block in message.content if isinstance(block, ToolResult)]
            self._sequence = message.sequence
            yield from told if message.sequence > self._known.through_sequence else ()

    def ask(self) -> Iterator[Cue]:
        """For what is now up to the browser."""
        for call in self._turn.progress.calls:
            if self._grant.may_decide(call) and call.id not in self._known.asked:
                self._known.asked.add(call.id)
                yield cues.ApprovalAsked(call.id)
            elif self._grant.may_answer(call) and call.id not in self._known.offered:
                self._known.offered.add(call.id)
                yield cues.CallMade(call.id, call.name, call.input, is_browsers=True)

    def ending(self) -> cues.Ended:
        turn, grant, through = self._turn, self._grant, self._sequence
        if waits_for_browser(turn, grant):
            to_run = [call.id for call in turn.progress.calls if grant.may_answer(call)]
            return cues.Ended("paused", through, None, to_run, [call.id for call in turn.undecided_calls])
        if turn.error:
            return cues.Ended("failed", through, turn.error.code)
        if turn.status == "cancelled" or turn.stop_reason == "interrupted":
            return cues.Ended("stopped", through)
        return cues.Ended("incomplete" if turn.status == "incomplete" else "answered", through)

    def _current_step(self, sequence: int) -> Step:
        return self._step or Step(f"{self._turn.id}-{sequence}")

    def _preview(self, event: events.BlockBegan | events.BlockGrew) -> Iterator[Cue]:
        block, text = event.block, event.text if isinstance(event, events.BlockGrew) else ""
        if self._has_lost_previews:  # so this is of a new try
            yield from self._retract()
        if not (text or block.kind == "tool_call"):
            return
        if not self._step:
            self._step = self._current_step(self._sequence + 1)
            yield cues.StepBegan(self._step.id)
        if block.kind != "tool_call":
            yield from self._step.say(Words(block.index, "text" if block.kind == "text" else "reasoning", text))
            return
        yield from self._step.begin_call(self._call(block.call_id, block.tool_name))
        if text and self._grant.shows(block.tool_name):
            yield cues.CallGrew(block.call_id, text)

    def _call(self, id: str, name: str) -> cues.CallBegan:
        return cues.CallBegan(id, name, may_be_browsers=name in self._grant.browser_tools)

    def _retract(self) -> Iterator[Cue]:
        step, self._step, self._has_lost_previews = self._step, None, False
        if step:
            yield from step.end_words()
            yield cues.Retracted(list(step.calls.values()), step.reasoning_ids, self._sequence)

    def _reply(self, message: Message) -> Iterator[Cue]:
        stored = words_of(message)
        if (unsaid := self._current_step(message.sequence).unsaid(stored)) is None:
            yield from self._retract()
        step, unsaid = self._current_step(message.sequence), stored if unsaid is None else unsaid
        if not self._step:
            yield cues.StepBegan(step.id)
        self._step, self._has_lost_previews = None, False
        for index, block in enumerate(message.content):
            if index in unsaid and unsaid[index].text:
                yield from step.say(unsaid[index])
            elif isinstance(block, ToolUse):
                yield from self._made(step, block)
        yield from step.end_words()
        yield from self._searches(step, message)
        if step.calls:  # that the reply was cut off in
            yield cues.Retracted(list(step.calls.values()), [], message.sequence)

    def _made(self, step: Step, block: ToolUse | ServerToolUse) -> Iterator[Cue]:
        yield from step.begin_call(self._call(block.id, block.name))
        del step.calls[block.id]
        if is_shown := self._grant.shows(block.name):
            self._shown_calls.add(block.id)
        if not any(call.id == block.id and self._grant.may_answer(call) for call in self._turn.progress.calls):
            yield cues.CallMade(block.id, block.name, block.input if is_shown else {}, is_browsers=False)

    def _searches(self, step: Step, message: Message) -> Iterator[Cue]:
        """They have no previews, so they come last in a step."""
        sources: dict[str, Any] = {}
        for block in message.content:
            if isinstance(block, ServerToolUse):
                yield from self._made(step, block)
                yield cues.CallAnswered(block.id)
            for citation in block.citations if isinstance(block, Text) else ():
                if str(citation.get("url")).lower().startswith(("https://", "http://")):
                    sources.setdefault(citation["url"], citation.get("title"))
        for number, (url, title) in enumerate(sources.items()):
            yield cues.SourceCited(f"{step.id}-source-{number}", url, title if isinstance(title, str) else None)

    def _answer(self, result: ToolResult) -> Cue:
        id, is_shown = result.tool_use_id, result.tool_use_id in self._shown_calls
        self._shown_calls.discard(id)
        decisions = (one for one in self._turn.progress.approvals if one.name in self._grant.approvable_tools)
        decision = next((one for one in decisions if one.tool_call_id == id), None)
        if result.is_error:
            return cues.CallAnswered(
                id, error=_error_text(result.content) if is_shown else HIDDEN_ERROR, decision=decision
            )
        return cues.CallAnswered(id, result.content if is_shown else None, decision=decision)


def _error_text(content: Any) -> str:
    match content:
        case str(text) | {"code": str(), "message": str(text)}:
            return text or HIDDEN_ERROR
    return dumps(content)
