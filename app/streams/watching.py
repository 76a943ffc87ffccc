"""Tells the workers whose previews this process wants, and asks again for those that it has missed."""

import secrets
from collections.abc import Iterable

from cachetools import TTLCache

from app.streams.recent import Gap, Recent
from tasks.bus.sender import Sender
from tasks.bus.signals import Preview, Watch, Wish

MAX_WISHES, WISH_SECONDS = 100_000, 1


class Watching:
    def __init__(self, sender: Sender, recent: Recent) -> None:
        self._sender, self._recent, self._name = sender, recent, ""
        self._wishes: TTLCache[str, Wish] = TTLCache(MAX_WISHES, WISH_SECONDS)  # just sent, by Session
        self._heard: set[str] = set()  # the Sessions that have had a preview since the last reminder

    def open_channel(self) -> str:
        """Not when it is made, since several processes may be forked from one."""
        self._name = secrets.token_hex(8)
        return f"previews:{self._name}"

    def wish(self, session_id: str, wish: Wish = "join") -> None:
        """Unless the workers have just been told."""
        last = self._wishes.get(session_id)
        if last is None or (last != wish and (last, wish) != ("replay", "join")):
            self._wishes[session_id] = wish
            self._sender.tell_workers(Watch(self._name, session_id, wish))

    def wish_again(self, listened_to: set[str], wish: Wish) -> None:
        for session_id in listened_to | {session_id for session_id, last in self._wishes.items() if last != "leave"}:
            self._sender.tell_workers(Watch(self._name, session_id, wish))

    def remind(self, running: Iterable[str]) -> None:
        """For the silent among them, since a Watch may have been lost or forgotten."""
        for session_id in set(running) - self._heard:
            self.wish(session_id, "join" if session_id in self._recent.drafts else "replay")
        self._heard.clear()

    def take(self, preview: Preview, *, has_listener: bool) -> Preview | None:
        """Returns what is new in it."""
        self._heard.add(session_id := preview.session_id)
        if not has_listener and self._wishes.get(session_id, "leave") == "leave":
            self._recent.drafts.pop(session_id, None)
            self.wish(session_id, "leave")
            return None
        try:
            return self._recent.take(preview)
        except Gap:
            self.wish(session_id, "replay")
            return None
