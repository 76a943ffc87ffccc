"""A chat's history as AG-UI messages: what an agent builds from the same cues."""

from collections.abc import Iterator
from typing import Any

from app.ui import cues
from app.ui.history import Answer, File, Question
from models.codec import Json, dumps
from models.domain.media_headers import PDF


def ag_messages(entries: list[Question | Answer]) -> Iterator[Json]:
    for entry in entries:
        if isinstance(entry, Answer):
            yield from _answer(entry.cues)
        elif len(entry.parts) == 1 and isinstance(entry.parts[0], str):
            yield {"id": entry.id, "role": "user", "content": entry.parts[0]}
        else:
            yield {"id": entry.id, "role": "user", "content": list(map(_users_part, entry.parts))}


def result_of(cue: cues.CallAnswered) -> Json:
    content: Any = cue.output if cue.error is None else cue.error
    text = content if isinstance(content, str) else "" if content is None else dumps(content)
    return {"id": f"{cue.id}-result", "role": "tool", "toolCallId": cue.id, "content": text}


def _users_part(part: str | File) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "url", "value": part.url, "mimeType": part.medium.media_type}
    named = {"metadata": {"filename": part.medium.title}} if part.medium.title else {}
    return {"type": "document" if part.medium.media_type == PDF else "image", "source": source, **named}


def _answer(told: list[cues.Cue]) -> list[Json]:
    messages: dict[str, Json] = {}
    functions: dict[str, Json] = {}
    step = ""

    def reply() -> Json:
        return messages.setdefault(step, {"id": step, "role": "assistant"})

    for cue in told:
        match cue:
            case cues.StepBegan():
                step = cue.id
            case cues.WordsGrew(id, kind, text):
                message = reply() if kind == "text" else messages.setdefault(id, {"id": id, "role": "reasoning"})
                message["content"] = message.get("content", "") + text
            case cues.CallBegan(id, name):
                functions[id] = {"name": name, "arguments": "{}"}
                reply().setdefault("toolCalls", []).append({"id": id, "type": "function", "function": functions[id]})
            case cues.CallMade(id) if id in functions:
                functions[id]["arguments"] = dumps(cue.input)
            case cues.CallAnswered():
                result = result_of(cue) | ({} if cue.error is None else {"error": cue.error})
                messages[result["id"]] = result
    return list(messages.values())
