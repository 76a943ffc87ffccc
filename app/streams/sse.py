"""Server-sent events, on the wire."""

from collections.abc import Iterable, Iterator
from typing import Any

from models.codec import encode

HEADERS = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
OPENING, KEEP_ALIVE = b"retry: 1000\n\n", b": keep-alive\n\n"


def event(name: str, value: Any, event_id: str | None = None) -> bytes:
    return _head(name, event_id) + on_one_line(encode(value)) + b"\n\n"


def data(value: Any) -> bytes:
    return b"data: " + on_one_line(encode(value)) + b"\n\n"


def long_event(name: str, json_pieces: Iterable[bytes], event_id: str) -> Iterator[bytes]:
    yield _head(name, event_id)
    yield from map(on_one_line, json_pieces)
    yield b"\n\n"


def _head(name: str, event_id: str | None) -> bytes:
    id_line = f"id: {event_id}\n" if event_id else ""
    return f"{id_line}event: {name}\ndata: ".encode()


def on_one_line(json: bytes) -> bytes:
    """JSON may hold these characters as they are, but some clients end a line at them."""
    if not json.isascii():
        for character in "\x85\u2028\u2029":
            json = json.replace(character.encode(), b"\\u%04x" % ord(character))
    return json
