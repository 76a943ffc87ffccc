"""The result of a turn whose messages fill more than a page. It is written as it is read, and is never held whole."""

from collections.abc import Iterator

from models.codec import encode
from models.domain import views
from models.domain.sessions import Session
from models.domain.turns import Turn
from models.reads import feed
from models.storage.store import Store


def as_json(store: Store, session: Session, turn: Turn) -> Iterator[bytes]:
    """A `views.Result`, in pieces that each hold whole characters. Its text takes a second pass."""
    invocation = views.invocation(turn, store.spec_as_sent(turn.spec_id))

    def parts() -> Iterator[views.Result]:
        for page in feed.pages_of_turn(store.db, session, turn):
            yield views.result(invocation, [views.message(message, turn.agent_id) for message in page])

    def pieces() -> Iterator[bytes]:
        opening, has_text = b'{"invocation":%b,"messages":[' % encode(invocation), False
        for part in parts():
            yield opening + encode(part.messages)[1:-1]
            opening, has_text = b",", has_text or part.output_text is not None
        if has_text:
            yield b'],"output_text":"'
            yield from (encode(part.output_text)[1:-1] for part in parts() if part.output_text)
            yield b'"}'
        else:
            yield b'],"output_text":null}'

    return pieces()
