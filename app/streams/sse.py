"""Server-sent events, on the wire."""

from typing import Any

from models.codec import encode

HEADERS = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
OPENING, KEEP_ALIVE = b"retry: 1000\n\n", b": keep-alive\n\n"


def event(name: str, data: Any, event_id: str | None = None) -> bytes:
    head = f"id: {event_id}\n" if event_id else ""
    return f"{head}event: {name}\ndata: ".encode() + _on_one_line(encode(data)) + b"\n\n"


def _on_one_line(data: bytes) -> bytes:
    """JSON may hold these characters as they are, but some clients end a line at them."""
    if not data.isascii():
        for character in "\x85\u2028\u2029":
            data = data.replace(character.encode(), b"\\u%04x" % ord(character))
    return data
