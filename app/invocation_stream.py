"""The stream of one Invocation."""

from msgspec import structs

from app import frames
from app.stream import Stream
from models import feed, store, views
from models.codec import encode
from models.feed import Position, TurnWithMessages
from models.records import LIVE
from models.scope import Scope
from tasks.signals import Update

# Up to this much of a turn's messages is kept, so that its result needs no second read.
MAX_KEPT_BYTES = 16 * 1024


class InvocationStream(Stream):
    invocation_id: str

    def __init__(self, scope: Scope, first: TurnWithMessages, after: Position, greeting: bytes = b"") -> None:
        """`first` holds all of the turn's messages."""
        super().__init__(first.session.id, first.turn.id, after)
        self._scope, self._kept_bytes = scope, 0
        self._kept: list[views.Message] | None = []
        self.out.append(greeting)
        self._show_read(first)

    def read(self) -> None:
        self._show_read(feed.read_turn(self._scope, self.invocation_id, self.position.sequence))

    def apply(self, update: Update) -> None:
        turn = next(turn for turn in update.turns if turn.id == self.invocation_id)
        self._show(turn, [message for message in update.messages if message.invocation_id == turn.id], update.to)

    def _show_read(self, found: TurnWithMessages) -> None:
        messages = [views.message(message, found.turn.agent_id) for message in found.messages]
        self._show(views.invocation(found.turn), messages, feed.position(found.session))

    def _show(self, turn: views.Invocation, messages: list[views.Message], position: Position) -> None:
        is_live, is_news = turn.status in LIVE, position.steps > self.position.steps
        unseen = [message for message in messages if message.sequence > self.position.sequence]
        kept = None if self._kept is None else self._kept + messages
        result = None if is_live else self._result(turn, kept)
        self._kept_bytes += len(encode(messages)) if is_live else 0
        self._kept = kept if self._kept_bytes <= MAX_KEPT_BYTES else None
        if is_news:
            self.advance(position, replaces_previews=not is_live or any(m.role == "assistant" for m in unseen))
        if result:
            self.out.append(frames.on_wire(frames.InvocationResult(self.session_id, turn.id, result), self.cursor()))
            self.ending = "terminal"
        elif is_news:
            update = frames.InvocationUpdate(self.session_id, turn.id, turn, unseen)
            self.out.append(frames.on_wire(update, self.cursor()))

    def _result(self, turn: views.Invocation, messages: list[views.Message] | None) -> views.Result:
        if messages is None:
            return feed.read_turn(self._scope, turn.id).result()
        return views.result(structs.replace(turn, spec=store.spec_as_sent(turn.spec_id)), messages)
