"""One Redis subscription and one Postgres poll for all of a process's streams and waiting claims."""

from collections import Counter, defaultdict
from itertools import count

import gevent
import msgspec
import structlog
from gevent.pool import Group

from app.streams.admitted import JustAdmitted
from app.streams.claimants import Claimants
from app.streams.listener import Listener
from app.streams.recent import Recent
from app.streams.watching import Watching
from models.access.api_keys import Authenticator
from models.errors import Unavailable
from models.reads import feed
from models.settings import Settings
from models.storage import host_calls
from models.storage.database import Database
from tasks.bus.link import Link
from tasks.bus.sender import Sender
from tasks.bus.signals import ERASED, Arrived, Notice, Offered, Preview, Signal
from tasks.bus.subscriber import listen

log = structlog.get_logger()

TICK_SECONDS, STREAMS_A_TICK, MOST_TICKS_A_POLL = 1, 1000, 10  # more streams are polled less often

_decode = msgspec.json.Decoder(list[Signal]).decode


class Hub:
    def __init__(
        self, db: Database, link: Link, sender: Sender, authenticator: Authenticator, settings: Settings
    ) -> None:
        self._db, self._link, self._authenticator = db, link, authenticator
        self.rotate_seconds, self.keepalive_seconds = settings.stream_rotate_seconds, settings.stream_keepalive_seconds
        self._listeners: defaultdict[str, set[Listener]] = defaultdict(set)
        self._streams_by_key: Counter[str] = Counter()
        self._recent, self.claimants = Recent(), Claimants()
        self.admitted = JustAdmitted()
        sender.on_notice = self.admitted.note  # since this process's own come back from Redis only later
        self.watching = Watching(sender, self._recent)
        self.is_linked = self.is_closing = False
        self._running = Group()

    def start(self) -> None:
        self._running.spawn(
            listen, self._link, ["events", self.watching.open_channel()], self._on_message, self._on_link
        )
        self._running.spawn(self._poll)

    def stop(self) -> None:
        self._running.kill()

    def add(self, listener: Listener) -> None:
        if listener.wants_previews:
            self.watching.wish(listener.session_id)
        self._listeners[listener.session_id].add(listener)
        self._streams_by_key[listener.key_digest] += 1
        for item in self._recent.of(listener.session_id):
            listener.put(item)
        if self.is_closing:
            listener.put("rotate")

    def remove(self, listener: Listener) -> None:
        listeners = self._listeners[listener.session_id]
        listeners.discard(listener)
        self._streams_by_key[listener.key_digest] -= 1
        if not self._streams_by_key[listener.key_digest]:
            del self._streams_by_key[listener.key_digest]
        if not listeners:
            del self._listeners[listener.session_id]

    def close(self) -> None:
        """Tells every stream, now and later, to send its client elsewhere."""
        self.is_closing = True
        for listener in self.all():
            listener.put("rotate")
        for claimant in self.claimants.all():
            claimant.is_woken.set()

    def open_streams(self) -> int:
        return self._streams_by_key.total()

    def all(self) -> list[Listener]:
        return [listener for listeners in self._listeners.values() for listener in listeners]

    def _on_message(self, data: bytes) -> None:
        for signal in _decode(data):
            if isinstance(signal, Offered):
                self.claimants.offer(signal.offer)
            elif isinstance(signal, Arrived):
                self.watching.wish_again(set(self._listeners), "join")
            elif isinstance(signal, Notice):
                self._recent.note(signal)
                self.admitted.note(signal)
                self._tell(signal)
            elif news := self.watching.take(signal, has_listener=signal.session_id in self._listeners):
                self._tell(news)

    def _tell(self, signal: Preview | Notice) -> None:
        for listener in self._listeners.get(signal.session_id, ()):
            listener.put(signal)

    def _on_link(self, is_linked: bool) -> None:
        self.is_linked = is_linked
        if is_linked:
            self.watching.wish_again(set(self._listeners), "replay")
        else:
            for listener in self.all():
                listener.put("gap")

    def _poll(self) -> None:
        for tick in count():
            gevent.sleep(TICK_SECONDS)
            self.admitted.forget()
            try:
                self.watching.remind(listener.session_id for listener in self.all() if listener.is_due)
                self._end_revoked()
                self._find_lost_offers()
                if tick % min(MOST_TICKS_A_POLL, 1 + len(self._listeners) // STREAMS_A_TICK) == 0:
                    self._find_lost_notices()
            except Unavailable:
                pass
            except Exception:
                log.exception("the poll for streams failed")

    def _end_revoked(self) -> None:
        if revoked := {digest for digest in list(self._streams_by_key) if not self._authenticator.scope_of(digest)}:
            for listener in self.all():
                if listener.key_digest in revoked:
                    listener.put("rotate")

    def _find_lost_offers(self) -> None:
        for offer in host_calls.on_offer(self._db, {claimant.want for claimant in self.claimants.all()}):
            self.claimants.offer(offer)

    def _find_lost_notices(self) -> None:
        known = {session: min(each.steps for each in listeners) for session, listeners in self._listeners.items()}
        for session_id, steps in feed.moved(self._db, known).items() if known else ():
            self._tell(Notice(session_id, ERASED if steps is None else steps))
