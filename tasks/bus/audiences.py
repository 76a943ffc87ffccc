"""Which API processes watch each Session. Only they get its previews, so a delta costs the same however many run."""

from cachetools import LRUCache
from gevent.pool import Group

from models.codec import decoder
from tasks.bus.backlog import Backlog
from tasks.bus.handovers import Handovers
from tasks.bus.link import Link
from tasks.bus.sender import Sender
from tasks.bus.signals import Handover, Preview, Watch
from tasks.bus.subscriber import listen

MAX_SESSIONS = 50_000  # one that is forgotten is asked for again

_decode = decoder(list[Watch | Handover])


class Audiences:
    """Of one worker, which hears of every Session, since it may be the one to run its next turn."""

    def __init__(self, link: Link, sender: Sender, handovers: Handovers) -> None:
        self._handovers = handovers
        self._link, self._sender, self._running = link, sender, Group()
        self._processes: LRUCache[str, frozenset[str]] = LRUCache(MAX_SESSIONS)
        self._backlogs: dict[str, Backlog] = {}  # by Session

    def start(self) -> None:
        self._running.spawn(listen, self._link, ["workers"], self._on_message, self._on_link)

    def stop(self) -> None:
        self._running.kill()

    def publish(self, preview: Preview) -> None:
        if (backlog := self._backlogs.get(preview.session_id)) and backlog.try_id == preview.try_id:
            backlog.add(preview)
        else:
            self._backlogs[preview.session_id] = Backlog(preview)
        for process in self._processes.get(preview.session_id, ()):
            self._sender.preview(process, preview)

    def flush(self) -> None:
        self._sender.flush()

    def end(self, session_id: str) -> None:
        self._backlogs.pop(session_id, None)

    def _on_link(self, is_linked: bool) -> None:
        if is_linked:
            self._sender.arrive()

    def _on_message(self, data: bytes) -> None:
        for signal in _decode(data):
            if isinstance(signal, Watch):
                self._on_watch(signal)
            else:
                self._handovers.keep(signal)

    def _on_watch(self, watch: Watch) -> None:
        before = self._processes.get(watch.session_id, frozenset())
        after = before - {watch.process} if watch.wish == "leave" else before | {watch.process}
        self._processes[watch.session_id] = after
        if (watch.wish == "replay" or after > before) and (backlog := self._backlogs.get(watch.session_id)):
            for preview in backlog.so_far():
                self._sender.preview(watch.process, preview)
