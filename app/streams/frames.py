"""The contract's frames."""

from typing import Literal

from msgspec import Struct

from models.domain import views


class Accepted(views.Acknowledgement, tag="invocation.accepted"):
    pass


class Frame(Struct):
    session_id: str
    invocation_id: str | None


class Delta(Frame):
    attempt: int
    iteration: int
    content_index: int
    emitted_at: views.Timestamp


class TextDelta(Delta, tag="output_text.delta"):
    text: str


class ThinkingDelta(Delta, tag="thinking.delta"):
    thinking: str


class InvocationUpdate(Frame, tag="invocation.update"):
    invocation: views.Invocation
    new_messages: list[views.Message]


class InvocationResult(Frame, tag="invocation.result"):
    result: views.Result


class Resync(Frame, tag="stream.resync"):
    reason: Literal["live_delivery_gap"]


class End(Frame, tag="stream.end"):
    reason: Literal["terminal", "rotate"]
    resume_cursor: str


class TranscriptUpdate(Struct, tag="transcript.update"):
    session_id: str
    messages: list[views.Message]
    invocation_changes: list[views.InvocationChange]
    resume_cursor: str


OfInvocation = Accepted | TextDelta | ThinkingDelta | InvocationUpdate | InvocationResult | Resync | End
OfSession = TranscriptUpdate | TextDelta | ThinkingDelta | Resync | End
