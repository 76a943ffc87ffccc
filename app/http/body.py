"""Reads a JSON request body within limits of size, time, nesting and memory."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import gevent
from flask import g, request

from app.http.gate import current_gate
from models.codec import Json, decode, deeper_than
from models.domain.media_headers import MIB
from models.domain.pacing import pause
from models.errors import Refusal, invalid

MAX_DEPTH = 64
CHUNK_BYTES = 64 << 10
IDLE_SECONDS, WHOLE_SECONDS = 10, 120


def too_large(limit: int) -> Refusal:
    return invalid("", f"is larger than {limit // MIB} MiB")


def read_json(limit: int, when_empty: Json | None = None) -> Any:
    """A large body waits on disk until it may be parsed, and keeps its permit until the view has answered."""
    if not request.is_json and (request.content_length or when_empty is None):
        raise invalid("", "must be JSON, sent with `Content-Type: application/json`")
    if (request.content_length or 0) > limit:
        raise too_large(limit)
    with SpooledTemporaryFile(MIB) as spool:
        g.body_bytes = _receive(spool, limit)
        if when_empty is not None and not size():
            return when_empty
        _take_permit()
        spool.seek(0)
        return _parse(spool.read())


def release(_: BaseException | None) -> None:
    _return_permit()
    if room := g.pop("body_room", None):
        current_gate().body_bytes.give_back(room)


@contextmanager
def set_aside() -> Iterator[None]:
    """For a view that waits. Its body still counts in bytes, but another may be worked on."""
    _return_permit()
    yield
    _take_permit()


def _take_permit() -> None:
    if size() > MIB:
        g.body_permit = current_gate().large_bodies.take(g.scope, 1)


def _return_permit() -> None:
    if permit := g.pop("body_permit", None):
        current_gate().large_bodies.give_back(permit)


def size() -> int:
    return int(g.body_bytes)


def require_none() -> None:
    if request.content_length or (request.content_length is None and _read(1)):
        raise invalid("", "must be empty")


def _read(count: int) -> bytes:
    try:
        with gevent.Timeout(IDLE_SECONDS, TimeoutError):
            return bytes(request.environ["wsgi.input"].read(count))
    except TimeoutError:
        raise invalid("", "arrived too slowly") from None
    except Exception:  # the server's word for a broken connection or broken chunk framing
        raise invalid("", "could not be read") from None


def _receive(spool: IO[bytes], limit: int) -> int:
    """More than a chunk is read only once there is room for all that may come, so no upload waits half read."""
    length, shares = request.content_length, current_gate().body_bytes
    if (length or 0) < CHUNK_BYTES and spool.write(_read(CHUNK_BYTES)) < CHUNK_BYTES:
        return spool.tell()
    g.body_room = shares.take(g.scope, length or limit)
    with gevent.Timeout(WHOLE_SECONDS, invalid("", "arrived too slowly")):
        while spool.write(_read(CHUNK_BYTES)):
            if spool.tell() > limit:
                raise too_large(limit)
    shares.give_back(g.body_room, keep=spool.tell())
    return spool.tell()


def _between_passes(raw: bytes) -> None:
    if len(raw) > MIB // 4:
        pause()


def _count(raw: bytes, byte: bytes) -> int:
    _between_passes(raw)
    return raw.count(byte)


def _parse(raw: bytes) -> Any:
    containers = _count(raw, b"{") + _count(raw, b"[")
    if len(raw) > MIB and containers + _count(raw, b",") > MIB // 2:  # would take far more memory parsed than raw
        raise too_large(MIB)
    try:
        body = decode(raw.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        body = None
    except ValueError as error:
        raise invalid("", f"is not valid JSON in UTF-8 ({error})") from None
    _between_passes(raw)
    if containers > MAX_DEPTH and (body is None or deeper_than(body, MAX_DEPTH)):
        raise invalid("", f"is nested more than {MAX_DEPTH} deep")
    _between_passes(raw)
    return body
