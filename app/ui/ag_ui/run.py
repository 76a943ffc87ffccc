"""Cues as the events of a run."""

from collections.abc import Iterator

from app.ui import cues
from app.ui.ag_ui.messages import ag_messages, result_of
from app.ui.cues import Cue
from app.ui.history import History
from models.codec import Json, dumps

DECISION = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class Run:
    """AG-UI cannot take words back or mark a result as an error, but a snapshot can."""

    farewell = b""

    def __init__(self, ids: Json, history: History | None, opening: list[Json]) -> None:
        self._ids, self._history, self._opening = ids, history, opening
        self._step, self._has_errors = "", False
        self._open_calls: dict[str, bool] = {}  # whether each has had any of its arguments

    def greeting(self) -> list[Json]:
        return [{"type": "RUN_STARTED", **self._ids}, *self._opening]

    def say(self, cue: Cue) -> Iterator[Json]:
        match cue:
            case cues.LeftLine(sequence):  # in two, since a snapshot moves no message that the agent has
                yield from (snapshot(self._history, through, []) for through in (sequence - 1, sequence))
            case cues.StepBegan(id):
                self._step = id
            case cues.WordsBegan() | cues.WordsGrew() | cues.WordsEnded():
                yield from _reasoning(cue) if cue.kind == "reasoning" else [_text(self._step, cue)]
            case cues.CallBegan(id, name):
                self._open_calls[id] = False
                yield {"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name, "parentMessageId": self._step}
            case cues.CallGrew(id, text):
                self._open_calls[id] = True
                yield {"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": text}
            case cues.CallMade(id) if id in self._open_calls:
                if not self._open_calls.pop(id):
                    yield {"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": dumps(cue.input)}
                yield {"type": "TOOL_CALL_END", "toolCallId": id}
            case cues.CallAnswered():
                result, self._has_errors = result_of(cue), self._has_errors or cue.error is not None
                yield {"type": "TOOL_CALL_RESULT", "messageId": result.pop("id"), **result}
            case cues.SourceCited(id, url, title):
                yield {
                    "type": "CUSTOM",
                    "name": "source",
                    "value": {"messageId": self._step, "url": url, "title": title},
                }
            case cues.Retracted(calls, reasoning_ids, through_sequence):
                for call in calls:
                    del self._open_calls[call.id]
                    yield {"type": "TOOL_CALL_END", "toolCallId": call.id}
                yield snapshot(self._history, through_sequence, reasoning_ids)
            case cues.Ended():
                yield from self._end(cue)

    def _end(self, ended: cues.Ended) -> Iterator[Json]:
        if ended.through_sequence and self._has_errors:
            yield snapshot(self._history, ended.through_sequence, [])
        if ended.error:
            yield {"type": "RUN_ERROR", "message": ended.error, "code": ended.code or ended.how}
        else:
            yield {"type": "RUN_FINISHED", **self._ids, "outcome": _outcome(ended)}


def snapshot(history: History | None, through_sequence: int, reasoning_ids: list[str]) -> Json:
    """An agent keeps its reasoning messages if a snapshot has none, so those that must go are emptied."""
    messages = list(ag_messages(history.through(through_sequence).entries)) if history else []
    if not any(message["role"] == "reasoning" for message in messages):
        messages += [{"id": id, "role": "reasoning", "content": ""} for id in reasoning_ids]
    return {"type": "MESSAGES_SNAPSHOT", "messages": messages}


def _text(message_id: str, cue: cues.WordsBegan | cues.WordsGrew | cues.WordsEnded) -> Json:
    if isinstance(cue, cues.WordsBegan):
        return {"type": "TEXT_MESSAGE_START", "messageId": message_id, "role": "assistant"}
    if isinstance(cue, cues.WordsGrew):
        return {"type": "TEXT_MESSAGE_CONTENT", "messageId": message_id, "delta": cue.text}
    return {"type": "TEXT_MESSAGE_END", "messageId": message_id}


def _reasoning(cue: cues.WordsBegan | cues.WordsGrew | cues.WordsEnded) -> Iterator[Json]:
    if isinstance(cue, cues.WordsBegan):
        yield {"type": "REASONING_START", "messageId": cue.id}
        yield {"type": "REASONING_MESSAGE_START", "messageId": cue.id, "role": "reasoning"}
    elif isinstance(cue, cues.WordsGrew):
        yield {"type": "REASONING_MESSAGE_CONTENT", "messageId": cue.id, "delta": cue.text}
    else:
        yield {"type": "REASONING_MESSAGE_END", "messageId": cue.id}
        yield {"type": "REASONING_END", "messageId": cue.id}


def _outcome(ended: cues.Ended) -> Json:
    if ended.approvals:
        asks = [
            {"id": id, "reason": "tool_call", "toolCallId": id, "responseSchema": DECISION} for id in ended.approvals
        ]
        return {"type": "interrupt", "interrupts": asks}
    if ended.how == "stopped":
        return {"type": "cancelled"}
    return {"type": "success"} | ({"pendingToolCallIds": ended.browsers_calls} if ended.browsers_calls else {})
