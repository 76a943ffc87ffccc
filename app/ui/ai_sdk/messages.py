"""A chat's history as `UIMessage`s: what the SDK builds from the same cues."""

from collections.abc import Iterator

from app.streams.of_chat import waits_for_browser
from app.ui import cues
from app.ui.ai_sdk.chunks import metadata_of, source_of
from app.ui.history import Answer, File, Question
from models.codec import Json
from models.domain.tokens import Grant


def ui_messages(entries: list[Question | Answer], grant: Grant) -> Iterator[Json]:
    for entry in entries:
        if isinstance(entry, Question):
            yield {"id": entry.id, "role": "user", "parts": list(map(_users_part, entry.parts))}
            continue
        # The SDK would add a resumed stream to an answer whose tools are running, not put it in its place.
        is_left_to_resume = entry.turn.progress.calls and not waits_for_browser(entry.turn, grant)
        message = _answer(entry.id, [] if is_left_to_resume else entry.cues)
        if message["parts"] or not entry.turn.is_live or entry is not entries[-1]:
            yield message


def _users_part(part: str | File) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    named = {"filename": part.medium.title} if part.medium.title else {}
    return {"type": "file", "mediaType": part.medium.media_type, "url": part.url, **named}


def _answer(id: str, told: list[cues.Cue]) -> Json:
    parts: dict[str, Json] = {}
    message: Json = {"id": id, "role": "assistant"}
    for cue in told:
        match cue:
            case cues.StepBegan():
                parts[cue.id] = {"type": "step-start"}
            case cues.WordsBegan(kind=kind):
                parts[cue.id] = {"type": kind, "text": "", "state": "done"} | ({} if kind == "text" else {"id": cue.id})
            case cues.WordsGrew():
                parts[cue.id]["text"] += cue.text
            case cues.CallBegan():
                parts[cue.id] = {"type": f"tool-{cue.name}", "toolCallId": cue.id}
            case cues.CallMade() if cue.id in parts:
                parts[cue.id] |= {
                    "state": "input-available",
                    "input": cue.input,
                    "providerExecuted": not cue.is_browsers,
                }
            case cues.ApprovalAsked() if cue.id in parts:
                parts[cue.id] |= {"state": "approval-requested", "approval": {"id": cue.id}}
            case cues.CallAnswered():
                parts[cue.id] |= _outcome(cue)
            case cues.SourceCited():
                parts[cue.id] = source_of(cue)
            case cues.Ended() if metadata := metadata_of(cue):
                message["metadata"] = metadata
    return message | {"parts": list(parts.values())}


def _outcome(cue: cues.CallAnswered) -> Json:
    approval = {}
    if decision := cue.decision:
        reason = {"reason": decision.reason} if decision.reason else {}
        approval = {"approval": {"id": cue.id, "approved": decision.approved, **reason}}
        if not decision.approved:
            return {"state": "output-denied", **approval}
    if cue.error is not None:
        return {"state": "output-error", "errorText": cue.error, **approval}
    return {"state": "output-available", "output": cue.output, **approval}
