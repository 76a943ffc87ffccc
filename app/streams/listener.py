"""A stream's inbox."""

import time
from typing import Literal

import gevent
from gevent.event import Event

from tasks.bus.signals import Notice, Preview

# read: Postgres is ahead. gap: previews were lost. rotate: end, and let the client reconnect.
Item = Preview | Notice | Literal["read", "gap", "rotate"]

MAX_INBOX_BYTES, ITEM_BYTES = 1 << 20, 250


def size(item: Item) -> int:
    if isinstance(item, Preview):
        return ITEM_BYTES + len(item.text)
    return ITEM_BYTES + (len(item.update) if isinstance(item, Notice) else 0)


class Listener:
    def __init__(self, session_id: str, key_digest: str, wants_previews: bool) -> None:
        self.session_id, self.key_digest, self.wants_previews = session_id, key_digest, wants_previews
        self.steps = 0  # how far its stream has got
        self.is_due = False  # whether previews may be on their way
        self.inbox: list[Item] = []
        self.inbox_bytes = 0
        self.has_mail, self._alarm = Event(), gevent.get_hub().loop.timer(0)

    def close(self) -> None:
        self._alarm.close()

    def put(self, item: Item) -> None:
        """A client that does not read loses previews, never durable frames."""
        if not self.wants_previews and isinstance(item, Preview):
            return
        if self.inbox_bytes > MAX_INBOX_BYTES:
            self.inbox = ["gap", "read", *(kept for kept in self.inbox if kept == "rotate")]
            self.inbox_bytes = 0
        self.inbox.append(item)
        self.inbox_bytes += size(item)
        self.has_mail.set()

    def take(self, until: float) -> list[Item]:
        """It may return early with nothing, since to set an alarm anew for each delta would be costly."""
        if not self.has_mail.is_set() and (seconds := until - time.monotonic()) > 0:
            if not self._alarm.active:
                self._alarm = gevent.get_hub().loop.timer(seconds)
                self._alarm.start(self.has_mail.set)
            self.has_mail.wait()
        self.has_mail.clear()
        items, self.inbox, self.inbox_bytes = self.inbox, [], 0
        return items
