"""Sessions as JSON Lines, written as they are read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from app.streams.sse import on_one_line
from models.codec import Json, dumps, encode
from models.domain import views
from models.domain.blocks import Medium, ToolResult
from models.domain.media_headers import DIGEST, type_of
from models.domain.pacing import breathe
from models.domain.scope import Scope
from models.domain.sessions import Message, Session
from models.domain.turns import Turn
from models.errors import Refusal
from models.reads import history, lists
from models.storage import media
from models.storage.database import Database
from models.storage.queries import Place

VERSION, SESSIONS_A_READ, CHUNK_BYTES = 1, 100, 64 << 10


def lines(db: Database, scope: Scope, filters: Json) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in _pieces(db, scope, filters):
        breathe()
        chunk += piece
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _line(kind: str, **members: Any) -> bytes:
    return on_one_line(encode({"type": kind, **members})) + b"\n"


def _pieces(db: Database, scope: Scope, filters: Json) -> Iterator[bytes]:
    yield _line("export", version=VERSION)
    after, count = None, 0
    while found := lists.sessions_oldest_first(db, scope, filters, after, SESSIONS_A_READ):
        for session in found:
            yield _line("session", session=views.session(session, None), agent_key=session.agent_key)
            yield from _transcript(db, session)
        after, count = Place(found[-1].created_at, found[-1].id), count + len(found)
    yield _line("end", sessions=count)


def _transcript(db: Database, session: Session) -> Iterator[bytes]:
    """It ends early if the Session is erased meanwhile."""
    after, turn_id = 0, None
    while after < session.sequence and (page := history.page(db, session, after, session.sequence)):
        turns: dict[str, Turn] = {}
        for index, message in enumerate(page):
            if message.invocation_id != turn_id:
                if (turn_id := message.invocation_id) not in turns:
                    turns = lists.turns_by_id(db, list({later.invocation_id for later in page[index:]}))
                if not turns:
                    return
                yield _line("invocation", invocation=views.invocation(turns[turn_id]))
            for digest in _digests(message):
                yield from _medium(db, session.id, digest)
            yield _line("message", message=views.message(message, session.agent_id), omitted=message.omitted)
        after = page[-1].sequence


def _digests(message: Message) -> list[str]:
    named = [block.digest for block in message.content if isinstance(block, Medium)]
    for block in message.content:
        if isinstance(block, ToolResult):  # an MCP server's images
            named += re.findall(f'"digest":"({DIGEST})"', dumps(block.content))
    return list(dict.fromkeys(named))


def _medium(db: Database, session_id: str, digest: str) -> Iterator[bytes]:
    pieces, first = media.pieces(db, session_id, digest), None
    with suppress(Refusal):  # a result may name anything
        first = next(pieces)
    if first:
        yield _line("media", digest=digest, media_type=type_of(first), data="").removesuffix(b'"}\n')
        yield from (piece.encode() for piece in chain([first], pieces))
        yield b'"}\n'
