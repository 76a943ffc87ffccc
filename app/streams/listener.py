"""A stream's inbox."""

from typing import Literal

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
    __slots__ = ("has_mail", "inbox", "inbox_bytes", "is_due", "key_digest", "session_id", "steps", "wants_previews")

    def __init__(self, session_id: str, key_digest: str, wants_previews: bool) -> None:
        self.session_id, self.key_digest, self.wants_previews = session_id, key_digest, wants_previews
        self.steps = 0  # how far its stream has got
        self.is_due = False  # whether previews may be on their way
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
        self.inbox_bytes += size(item)
        self.has_mail.set()

    def take(self, timeout: float) -> list[Item]:
        self.has_mail.wait(timeout)
        self.has_mail.clear()
        items, self.inbox, self.inbox_bytes = self.inbox, [], 0
        return items
