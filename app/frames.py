"""The frames of the two streams, and their form on the wire."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from models import views
from models.codec import encode
from models.records import Limits, Status


class Acknowledgement(Struct):
    agent_id: str
    session_id: str
    invocation_id: str
    status: Status
    deduplicated: bool
    deadline_at: datetime
    limits: Limits


class Accepted(Acknowledgement, tag="invocation.accepted"):
    pass


class Frame(Struct):
    session_id: str
    invocation_id: str | None


class Delta(Frame):
    attempt: int
    iteration: int
    content_index: int
    emitted_at: datetime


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


def on_wire(frame: Struct, cursor: str | None = None) -> bytes:
    head = f"id: {cursor}\n" if cursor else ""
    return f"{head}event: {frame.__struct_config__.tag}\ndata: ".encode() + _on_one_line(encode(frame)) + b"\n\n"


def _on_one_line(data: bytes) -> bytes:
    """JSON may hold these characters as they are, but some clients end a line at them."""
    if not data.isascii():
        for character in "\x85\u2028\u2029":
            data = data.replace(character.encode(), b"\\u%04x" % ord(character))
    return data
