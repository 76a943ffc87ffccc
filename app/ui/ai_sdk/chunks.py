"""Cues as the chunks of a UI message stream."""

from collections.abc import Iterator

from app.ui import cues
from app.ui.cues import Cue
from models.codec import Json

HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}
# A stock transport passes over it. Ours reads the answer again.
STALE = {"type": "data-turnkeep-stale", "data": None, "transient": True}
FINISH_REASONS = {"paused": "tool-calls", "incomplete": "length", "failed": "error", "disconnected": "error"}


def metadata_of(ended: cues.Ended) -> Json | None:
    return {"ending": ended.how} if ended.how in ("incomplete", "stopped", "failed") else None


class AiSdk:
    """`providerExecuted` marks each call that the browser must not run."""

    farewell = b"data: [DONE]\n\n"

    def __init__(self, message_id: str) -> None:
        self._message_id, self._is_in_step = message_id, False

    def greeting(self) -> list[Json]:
        return [{"type": "start", "messageId": self._message_id}]

    def say(self, cue: Cue) -> Iterator[Json]:
        match cue:
            case cues.StepBegan():
                yield from self._end_step()
                self._is_in_step = True
                yield {"type": "start-step"}
            case cues.WordsBegan(id, kind):
                yield {"type": f"{kind}-start", "id": id}
            case cues.WordsGrew(id, kind, text):
                yield {"type": f"{kind}-delta", "id": id, "delta": text}
            case cues.WordsEnded(id, kind):
                yield {"type": f"{kind}-end", "id": id}
            case cues.SourceCited():
                yield source_of(cue)
            case cues.Retracted(calls):
                for call in calls:
                    failed = {"toolName": call.name, "input": {}, "errorText": "The call was cut off."}
                    yield _of_call("tool-input-error", call.id, **failed, providerExecuted=True)
                yield STALE
            case cues.Ended():
                yield from self._end(cue)
            case cues.LeftLine():
                pass
            case _:
                yield _call_chunk(cue)

    def _end_step(self) -> Iterator[Json]:
        if self._is_in_step:
            yield {"type": "finish-step"}

    def _end(self, ended: cues.Ended) -> Iterator[Json]:
        yield from self._end_step()
        if metadata := metadata_of(ended):
            yield {"type": "message-metadata", "messageMetadata": metadata}
        if ended.how == "disconnected":
            yield STALE
        if ended.error:
            yield {"type": "error", "errorText": ended.error}
        yield {"type": "finish", "finishReason": FINISH_REASONS.get(ended.how, "stop")}


def source_of(cue: cues.SourceCited) -> Json:
    return {"type": "source-url", "sourceId": cue.id, "url": cue.url} | ({"title": cue.title} if cue.title else {})


def _of_call(kind: str, call_id: str, **members: object) -> Json:
    return {"type": kind, "toolCallId": call_id, **members}


def _call_chunk(cue: cues.CallBegan | cues.CallGrew | cues.CallMade | cues.ApprovalAsked | cues.CallAnswered) -> Json:
    match cue:
        case cues.CallBegan(id, name, may_be_browsers):
            return _of_call("tool-input-start", id, toolName=name, providerExecuted=not may_be_browsers)
        case cues.CallGrew(id, text):
            return _of_call("tool-input-delta", id, inputTextDelta=text)
        case cues.CallMade(id, name, input, is_browsers):
            return _of_call("tool-input-available", id, toolName=name, input=input, providerExecuted=not is_browsers)
        case cues.ApprovalAsked(id):
            return _of_call("tool-approval-request", id, approvalId=id)
    if cue.decision and not cue.decision.approved:
        return _of_call("tool-output-denied", cue.id)
    if cue.error is not None:
        return _of_call("tool-output-error", cue.id, errorText=cue.error, providerExecuted=True)
    return _of_call("tool-output-available", cue.id, output=cue.output, providerExecuted=True)
