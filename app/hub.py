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
MAX_PAST_BYTES, PAST_ITEMS = 4 << 20, 4
TICK_SECONDS, STREAMS_A_TICK = 0.5, 1000

_decode = msgspec.json.Decoder(list[Preview | Notice]).decode


def _size(item: Item) -> int:
    return ITEM_BYTES + len(item.text if isinstance(item, Preview) else item.update if isinstance(item, Notice) else "")


def _weight(items: list[Preview | Notice]) -> int:
    return min(MAX_PAST_BYTES, sum(map(_size, items)))


class Listener:
    __slots__ = ("has_mail", "inbox", "inbox_bytes", "key_digest", "session_id", "steps", "wants_previews")

    def __init__(self, session_id: str, key_digest: str, wants_previews: bool) -> None:
        self.session_id, self.key_digest, self.wants_previews = session_id, key_digest, wants_previews
        self.steps = 0  # how far its stream has got
        self.inbox: list[Item] = []
        self.inbox_bytes = 0
        self.has_mail = Event()

    def put(self, item: Item) -> None:
        """A client that does not read loses previews, never durable frames."""
        if not self.wants_previews and isinstance(item, Preview):
            return
        if self.inbox_bytes > MAX_INBOX_BYTES:
            self.inbox = ["gap", "read", *(kept for kept in self.inbox if kept == "rotate")]
            self.inbox_bytes = 0
        self.inbox.append(item)
        self.inbox_bytes += _size(item)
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
        self._just_past: LRUCache[str, list[Preview | Notice]] = LRUCache(MAX_PAST_BYTES, getsizeof=_weight)
        self.is_linked = self.is_closing = False
        gevent.spawn(bus.listen, bus.STREAMS, self._on_message, self._on_link)
        gevent.spawn(self._poll)

    def add(self, listener: Listener) -> None:
        self._listeners[listener.session_id].add(listener)
        past, draft = self._just_past.get(listener.session_id, []), self._drafts.get(listener.session_id)
        for item in past + (draft.so_far() if draft else []):
            listener.put(item)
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
            if isinstance(signal, Notice):
                self._note(signal)
            else:
                self._add_to_draft(signal)
            for listener in self._listeners.get(signal.session_id, ()):
                listener.put(signal)

    def _note(self, notice: Notice) -> None:
        """Keeps it, and the previews that it ends, for a stream that is between its first read and add()."""
        notice.update = notice.update.copy()  # or it would keep the whole batch alive
        past, draft = self._just_past.get(notice.session_id, []), self._drafts.get(notice.session_id)
        if draft and draft.last.steps < notice.steps:
            past = past + self._drafts.pop(notice.session_id).so_far()
        self._just_past[notice.session_id] = [notice] if notice.steps == ERASED else [*past, notice][-PAST_ITEMS:]

    def _add_to_draft(self, preview: Preview) -> None:
        draft = self._drafts.get(preview.session_id)
        if draft and draft.last.call == preview.call:
            draft.add(preview)
        elif not draft or draft.last.call < preview.call:
            self._drafts[preview.session_id] = Draft(preview)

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
