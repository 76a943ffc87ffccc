"""Sends a stream to its client: as events come, with keep-alives, until it ends or is due to rotate."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator

from flask import Response

from app.http.gate import presented_digest
from app.streams import events, sse
from app.streams.hub import Hub
from app.streams.listener import Item, Listener
from app.streams.stream import Stream
from models.errors import Refusal, Unavailable

REREAD_SECONDS = 0.5


class Encoder(ABC):
    """A wire format."""

    @abstractmethod
    def encode(self, event: events.Event) -> bytes: ...

    def encode_long(self, event: events.LongTurnEnded) -> Iterator[bytes]:
        """Only a stream of an Invocation has one."""
        raise NotImplementedError


def respond(
    hub: Hub,
    stream: Stream,
    encoder: Encoder,
    *,
    status: int = 200,
    wants_previews: bool = True,
    key_digest: str | None = None,
) -> Response:
    """It ends if its key is revoked, which by default is the one presented."""
    listener = Listener(stream.session_id, key_digest or presented_digest(), wants_previews)
    chunks = _chunks(hub, listener, stream, encoder)
    return Response(chunks, status, sse.HEADERS, content_type="text/event-stream", direct_passthrough=True)


def _chunks(hub: Hub, listener: Listener, stream: Stream, encoder: Encoder) -> Iterator[bytes]:
    opening, sent_at = sse.OPENING, time.monotonic()
    rotate_at = sent_at + hub.rotate_seconds
    hub.add(listener)
    try:
        while not stream.ending:
            listener.steps = stream.position.steps
            listener.is_due = listener.wants_previews and stream.expects_previews
            keep_alive_at = sent_at + hub.keepalive_seconds
            until = 0 if opening else min(keep_alive_at, rotate_at)
            _feed(hub, stream, ["read"] if stream.is_behind else listener.take(until))
            now = time.monotonic()
            if now >= rotate_at:
                stream.ending = stream.ending or "rotate"
            if not stream.ending:
                chunk, opening = opening + _encoded(stream, encoder), b""
                if chunk or now >= keep_alive_at:
                    sent_at = now
                    yield chunk or sse.KEEP_ALIVE
        if stream.long_ending:
            yield opening + _encoded(stream, encoder)
            yield from encoder.encode_long(stream.long_ending)
            opening = b""
        stream.events.append(events.Closed(stream.position, stream.ending))
        yield opening + _encoded(stream, encoder)
    finally:
        hub.remove(listener)
        listener.close()


def _encoded(stream: Stream, encoder: Encoder) -> bytes:
    unsent, stream.events = stream.events, []
    return b"".join(map(encoder.encode, unsent))


def _feed(hub: Hub, stream: Stream, items: list[Item]) -> None:
    try:
        for item in items:
            if not stream.ending:
                stream.take(item)
    except Unavailable:
        stream.is_behind = True
        stream.ending = "rotate" if hub.is_closing else None
        time.sleep(REREAD_SECONDS)
    except Refusal:  # erased; a client that reconnects is told so
        stream.ending = "rotate"
    if "rotate" in items:
        stream.ending = stream.ending or "rotate"
