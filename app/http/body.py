"""Reads a JSON request body within limits of size, time, nesting and memory."""

import codecs
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import gevent
from flask import g, request

from app.http.gate import current_gate
from models.codec import decode, deeper_than
from models.domain.media_headers import MIB
from models.errors import Refusal, Unavailable, invalid

MAX_DEPTH = 64
CHUNK_BYTES = 64 << 10
IDLE_SECONDS, WHOLE_SECONDS, QUEUE_SECONDS = 10, 120, 30


def too_large(limit: int) -> Refusal:
    return invalid("", f"is larger than {limit // MIB} MiB")


def read_json(limit: int) -> Any:
    """A large body waits on disk until it may be parsed, and keeps its place until the view has answered."""
    if not request.is_json:
        raise invalid("", "must be JSON, sent with `Content-Type: application/json`")
    if (request.content_length or 0) > limit:
        raise too_large(limit)
    with SpooledTemporaryFile(MIB) as spool:
        g.body_bytes = _receive(spool, limit)
        if g.body_bytes > MIB:
            g.holds_large_body = current_gate().large_bodies.acquire(timeout=QUEUE_SECONDS)
            if not g.holds_large_body:
                raise Unavailable("too many large requests at once")
        spool.seek(0)
        return _parse(spool.read())


def release(_: BaseException | None) -> None:
    if g.pop("holds_large_body", False):
        current_gate().large_bodies.release()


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
    with gevent.Timeout(WHOLE_SECONDS, invalid("", "arrived too slowly")):
        while True:
            spool.write(chunk := _read(CHUNK_BYTES))
            if spool.tell() > limit:
                raise too_large(limit)
            if len(chunk) < CHUNK_BYTES:
                return spool.tell()
            gevent.sleep(0)


def _count(raw: bytes, byte: bytes) -> int:
    if len(raw) > MIB:
        gevent.sleep(0.001)  # lets the streams run between passes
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
    if containers > MAX_DEPTH and (body is None or deeper_than(body, MAX_DEPTH)):
        raise invalid("", f"is nested more than {MAX_DEPTH} deep")
    return body
