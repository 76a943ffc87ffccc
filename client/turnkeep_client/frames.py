"""What a stream yields."""

from datetime import datetime

from turnkeep_client.replies import TranscriptPart
from turnkeep_client.resources import Invocation, Message, Resource, Result


class Frame(Resource):
    type: str
    session_id: str
    cursor: str | None = None
    """Resumes the stream after this frame."""


class Delta(Frame):
    """A preview. It stands until the next frame that is neither a preview nor news of a queued turn."""

    invocation_id: str
    attempt: int
    iteration: int
    content_index: int
    emitted_at: datetime


class TextDelta(Delta):
    text: str


class ThinkingDelta(Delta):
    thinking: str


class Resync(Frame):
    """The previews since the last other frame are void. `reason` is `reconnected` when the client says so."""

    invocation_id: str | None
    reason: str


class InvocationUpdate(Frame):
    invocation_id: str
    invocation: Invocation
    new_messages: list[Message]


class InvocationResult(Frame):
    invocation_id: str
    result: Result


class TranscriptUpdate(Frame, TranscriptPart):
    pass


KINDS: dict[str, type[Frame]] = {
    "output_text.delta": TextDelta,
    "thinking.delta": ThinkingDelta,
    "stream.resync": Resync,
    "invocation.update": InvocationUpdate,
    "invocation.result": InvocationResult,
    "transcript.update": TranscriptUpdate,
}
