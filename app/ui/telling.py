"""A turn's stream, in one of the protocols."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from flask import Response

from app.parts import Parts
from app.streams import events, sse
from app.streams.of_chat import ChatStream
from app.streams.response import Encoder, respond
from app.ui.cues import Cue
from app.ui.narrator import Known, Narrator
from models.codec import Json
from models.domain.tokens import Token
from models.reads.feed import TurnWithMessages


class Dialect(Protocol):
    farewell: bytes

    def greeting(self) -> Iterable[Json]: ...

    def say(self, cue: Cue) -> Iterator[Json]: ...


def on_wire(chunks: Iterable[Json]) -> bytes:
    return b"".join(map(sse.data, chunks))


class Narrated(Encoder):
    def __init__(self, narrator: Narrator, dialect: Dialect) -> None:
        self._narrator, self._dialect, self._greeting = narrator, dialect, on_wire(dialect.greeting())

    def encode(self, event: events.Event) -> bytes:
        greeting, self._greeting = self._greeting, b""
        said = on_wire(chunk for cue in self._narrator.hear(event) for chunk in self._dialect.say(cue))
        return greeting + said + (self._dialect.farewell if isinstance(event, events.Closed) else b"")


def tell(parts: Parts, token: Token, found: TurnWithMessages, dialect: Dialect, known: Known | None) -> Response:
    """The stream outlives its token, so that no answer is cut short, but not the key that made the token."""
    encoder = Narrated(Narrator(token.grant, found.turn, known), dialect)
    return respond(parts.hub, ChatStream(parts.db, token, found), encoder, key_digest=token.key_digest)
