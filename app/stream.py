"""What the two streams share: previews, resync, keep-alives and rotation, around a feed of durable frames."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

import msgspec
from flask import Response

from app import auth, cursors, frames
from app.hub import hub
from app.listener import Item, Listener
from models.errors import Refusal, Unavailable
from models.feed import Position
from models.settings import settings
from tasks.signals import Notice, Preview, Update

REREAD_SECONDS = 0.5
HEADERS = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}

_decode_update = msgspec.json.Decoder(Update | None).decode


class Stream(ABC):
    """A subclass turns commits into frames with read() and apply(), and says when there will be no more."""

    def __init__(self, session_id: str, invocation_id: str | None, position: Position) -> None:
        self.session_id, self.invocation_id, self.position = session_id, invocation_id, position
        self.out: list[bytes] = [b"retry: 1000\n\n"]
        self.ending: Literal["terminal", "rotate"] | None = None
        self.is_behind = False  # there is more to read, after what is in `out` has been sent
        self._call: tuple[int, int] | None = None  # the model call being previewed
        self._offset: int | None = 0  # of its next text; None after a gap
        self._has_previewed = False

    @abstractmethod
    def read(self) -> None:
        """Catches up from Postgres."""

    @abstractmethod
    def apply(self, update: Update) -> None:
        """Takes the commit that directly follows this stream's position."""

    def cursor(self) -> str:
        return cursors.issue(self.invocation_id or self.session_id, self.position)

    def advance(self, position: Position, *, replaces_previews: bool) -> None:
        """Previews that a commit outdates without replacing, as when a worker is lost, must be withdrawn."""
        if position != self.position:
            if not replaces_previews:
                self._resync()
            self.position, self._has_previewed = position, False

    def respond(self, status: int, *, wants_previews: bool) -> Response:
        listener = Listener(self.session_id, auth.presented_digest(), wants_previews)
        chunks = self._chunks(listener)
        return Response(chunks, status, HEADERS, content_type="text/event-stream", direct_passthrough=True)

    def _chunks(self, listener: Listener) -> Iterator[bytes]:
        sent_at = time.monotonic()
        rotate_at, keepalive = sent_at + settings().stream_rotate_seconds, settings().stream_keepalive_seconds
        hub().add(listener)
        try:
            while True:
                listener.steps = self.position.steps
                patience = 0 if self.out else min(sent_at + keepalive, rotate_at) - time.monotonic()
                self._handle(["read"] if self.is_behind else listener.take(patience))
                now = time.monotonic()
                if self.ending or now >= rotate_at:
                    end = frames.End(self.session_id, self.invocation_id, self.ending or "rotate", self.cursor())
                    yield b"".join([*self.out, frames.on_wire(end)])
                    return
                if self.out or now >= sent_at + keepalive:
                    chunk, self.out, sent_at = b"".join(self.out), [], now
                    yield chunk or b": keep-alive\n\n"
        finally:
            hub().remove(listener)

    def _handle(self, items: list[Item]) -> None:
        try:
            for item in items:
                if not self.ending:
                    self._take(item)
        except Unavailable:
            self.is_behind = True
            self.ending = "rotate" if hub().is_closing else None
            time.sleep(REREAD_SECONDS)
        except Refusal:  # erased; a client that reconnects is told so
            self.ending = "rotate"
        if "rotate" in items:
            self.ending = self.ending or "rotate"

    def _take(self, item: Item) -> None:
        if isinstance(item, Preview):
            if item.steps > self.position.steps and not self.is_behind:
                self.read()
            if item.steps == self.position.steps and not self.ending:
                self._preview(item)
        elif isinstance(item, Notice) and item.steps > self.position.steps:
            update = _decode_update(item.update)
            if update and update.after == self.position:
                self.apply(update)
            elif not self.is_behind:
                self.read()
        elif item == "gap":
            self._resync()
        elif item == "read":
            self.is_behind = False
            self.read()

    def _preview(self, preview: Preview) -> None:
        if preview.call != self._call:
            if self._call and preview.call < self._call:
                return
            self._resync()
            self._call, self._offset = preview.call, 0
        if preview.offset != self._offset:
            self._resync(even_if_nothing_shown=self._offset is not None)
        elif preview.text:
            self._offset, self._has_previewed = preview.offset + len(preview.text), True
            kind = frames.ThinkingDelta if preview.is_thinking else frames.TextDelta
            place = preview.attempt, preview.iteration, preview.content_index, datetime.now(UTC)
            self.out.append(frames.on_wire(kind(self.session_id, preview.invocation_id, *place, preview.text)))

    def _resync(self, even_if_nothing_shown: bool = False) -> None:
        """The rest of the call's previews are of no use without what came before, so they are dropped too."""
        if self._has_previewed or even_if_nothing_shown:
            self.out.append(frames.on_wire(frames.Resync(self.session_id, self.invocation_id, "live_delivery_gap")))
            self._offset, self._has_previewed = None, False
