"""Encodes a stream's events as the contract's frames."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain

from msgspec import Struct, structs

from app.http import cursors
from app.streams import events, frames, sse
from app.streams.response import Encoder
from models.codec import encode
from models.domain.sessions import START, Position


class ContractEncoder(Encoder):
    """Of one stream. The contract has no frame for a block's boundaries, or for a tool call's arguments."""

    def __init__(self, session_id: str, invocation_id: str | None = None) -> None:
        self._session_id, self._invocation_id = session_id, invocation_id
        self._has_shown_deltas = False  # since the last durable frame

    def encode(self, event: events.Event) -> bytes:
        ids = self._session_id, self._invocation_id
        match event:
            case events.BlockGrew() if event.block.kind != "tool_call":
                self._has_shown_deltas = True
                kind = frames.ThinkingDelta if event.block.kind == "thinking" else frames.TextDelta
                place = event.attempt, event.iteration, event.block.index, datetime.now(UTC)
                return _on_wire(kind(self._session_id, event.invocation_id, *place, event.text))
            case events.PreviewsWithdrawn(were_some_lost) if were_some_lost or self._has_shown_deltas:
                self._has_shown_deltas = False
                return _on_wire(frames.Resync(*ids, "live_delivery_gap"))
            case events.Admitted(acknowledgement):
                return self._durable(frames.Accepted(*structs.astuple(acknowledgement)), self._cursor(START))
            case events.TurnAdvanced(position, turn, new_messages):
                return self._durable(frames.InvocationUpdate(*ids, turn, new_messages), self._cursor(position))
            case events.TurnEnded(position, result):
                return self._durable(frames.InvocationResult(*ids, result), self._cursor(position))
            case events.TranscriptAdvanced(position, messages, changes):
                cursor = self._cursor(position)
                self._has_shown_deltas &= not messages  # they outlast news of a turn that is in line
                return _on_wire(frames.TranscriptUpdate(self._session_id, messages, changes, cursor), cursor)
            case events.Closed(position, reason):
                return _on_wire(frames.End(*ids, reason, self._cursor(position)))
        return b""

    def encode_long(self, event: events.LongTurnEnded) -> Iterator[bytes]:
        name = str(frames.InvocationResult.__struct_config__.tag)
        known = encode({"type": name, "session_id": self._session_id, "invocation_id": self._invocation_id})
        pieces = chain([known[:-1] + b',"result":'], event.result_json, [b"}"])
        return sse.long_event(name, pieces, self._cursor(event.position))

    def _cursor(self, position: Position) -> str:
        return cursors.issue(self._invocation_id or self._session_id, position)

    def _durable(self, frame: Struct, cursor: str) -> bytes:
        self._has_shown_deltas = False
        return _on_wire(frame, cursor)


def _on_wire(frame: Struct, cursor: str | None = None) -> bytes:
    return sse.event(str(frame.__struct_config__.tag), frame, cursor)
