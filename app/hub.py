"""One Redis subscription and one Postgres poll for all of a process's streams."""

import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import Literal

import gevent
import msgspec
import structlog
from cachetools import LRUCache
from gevent.event import Event

from models import feed, keys
from models.codec import dumps
from models.errors import Unavailable
from tasks import bus
from tasks.signals import ERASED, Notice, Preview

log = structlog.get_logger()

# read: Postgres is ahead. gap: previews were lost. rotate: end, and let the client reconnect.
Item = Preview | Notice | Literal["read", "gap", "rotate"]

MAX_INBOX_BYTES, ITEM_BYTES = 1 << 20, 250
MAX_DRAFTS = 20_000
TICK_SECONDS, STREAMS_A_TICK = 0.5, 1000

_decode = msgspec.json.Decoder(list[Preview | Notice]).decode


class Listener:
    __slots__ = ("has_mail", "inbox", "inbox_bytes", "key_digest", "session_id", "steps", "wants_previews")

    def __init__(self, session_id: str, key_digest: str, wants_previews: bool) -> None:
        self.session_id, self.key_digest, self.wants_previews = session_id, key_digest, wants_previews
        self.steps = 0  # how far its stream has got
        self.inbox: list[Item] = []
        self.inbox_bytes = 0
        self.has_mail = Event()

    def put(self, item: Item, size: int = 0) -> None:
        """A client that does not read loses previews, never durable frames."""
        if self.inbox_bytes > MAX_INBOX_BYTES:
            self.inbox = ["gap", "read", *(kept for kept in self.inbox if kept == "rotate")]
            self.inbox_bytes = 0
        self.inbox.append(item)
        self.inbox_bytes += ITEM_BYTES + size
        self.has_mail.set()

    def take(self, timeout: float) -> list[Item]:
        self.has_mail.wait(timeout)
        self.has_mail.clear()
        items, self.inbox, self.inbox_bytes = self.inbox, [], 0
        return items


class Draft:
    """The message that a Session's model is writing, for listeners that come late."""

    def __init__(self, first: Preview) -> None:
        self.last, self._blocks = first, [(first, [first.text])]

    def add(self, preview: Preview) -> None:
        if preview.continues(self.last):
            self._blocks[-1][1].append(preview.text)
        else:
            self._blocks.append((preview, [preview.text]))
        self.last = preview

    def so_far(self) -> list[Preview]:
        return [msgspec.structs.replace(first, text="".join(texts)) for first, texts in self._blocks]


class Hub:
    def __init__(self) -> None:
        self._listeners: defaultdict[str, set[Listener]] = defaultdict(set)
        self._drafts: LRUCache[str, Draft] = LRUCache(MAX_DRAFTS)
        self._latest: LRUCache[str, int] = LRUCache(MAX_DRAFTS)  # steps, by Session
        self.is_linked = self.is_closing = False
        gevent.spawn(bus.listen, bus.STREAMS, self._on_message, self._on_link)
        gevent.spawn(self._poll)

    def add(self, listener: Listener) -> None:
        self._listeners[listener.session_id].add(listener)
        if steps := self._latest.get(listener.session_id):  # its notice may have come while the stream was reading
            listener.put(Notice(listener.session_id, steps))
        if listener.wants_previews and (draft := self._drafts.get(listener.session_id)):
            listener.inbox += draft.so_far()
            listener.has_mail.set()
        if self.is_closing:
            listener.put("rotate")

    def remove(self, listener: Listener) -> None:
        listeners = self._listeners[listener.session_id]
        listeners.discard(listener)
        if not listeners:
            del self._listeners[listener.session_id]

    def close(self) -> None:
        self.is_closing = True
        for listener in self.all():
            listener.put("rotate")

    def all(self) -> list[Listener]:
        return [listener for listeners in self._listeners.values() for listener in listeners]

    def _on_message(self, data: bytes) -> None:
        for signal in _decode(data):
            draft, listeners = self._drafts.get(signal.session_id), self._listeners.get(signal.session_id, ())
            if isinstance(signal, Notice):
                if draft and draft.last.steps < signal.steps:
                    del self._drafts[signal.session_id]
                self._latest[signal.session_id] = signal.steps
                signal.update = signal.update.copy()  # or it would keep the whole batch alive
                for listener in listeners:
                    listener.put(signal, len(signal.update))
                continue
            if draft and draft.last.call == signal.call:
                draft.add(signal)
            elif not draft or draft.last.call < signal.call:
                self._drafts[signal.session_id] = Draft(signal)
            for listener in listeners:
                if listener.wants_previews:
                    listener.put(signal, len(signal.text))

    def _on_link(self, is_linked: bool) -> None:
        self.is_linked = is_linked
        if not is_linked:
            for listener in self.all():
                listener.put("gap")

    def _poll(self) -> None:
        """Finds what a lost notice would have said, and keys that were revoked. More streams, less often."""
        while True:
            time.sleep(TICK_SECONDS * min(8, 1 + self.is_linked + len(self._listeners) // STREAMS_A_TICK))
            try:
                with suppress(Unavailable):
                    self._check(self.all())
            except Exception:
                log.exception("the poll for streams failed")

    def _check(self, listeners: list[Listener]) -> None:
        revoked = {digest for digest in {each.key_digest for each in listeners} if not keys.authenticate(digest)}
        known: dict[str, int] = {}
        for listener in listeners:
            known[listener.session_id] = min(listener.steps, known.get(listener.session_id, listener.steps))
            if listener.key_digest in revoked:
                listener.put("rotate")
        for session_id, steps in feed.moved(dumps(known)).items() if known else ():
            for listener in self._listeners.get(session_id, ()):
                listener.put(Notice(session_id, ERASED if steps is None else steps))


hub = cache(Hub)
