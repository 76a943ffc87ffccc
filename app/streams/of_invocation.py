"""The stream of one Invocation."""

from msgspec import structs

from app.streams import events, long_results
from app.streams.stream import Stream
from models.codec import encode
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import Position
from models.domain.turns import LIVE
from models.reads import feed
from models.reads.feed import TurnWithMessages
from models.storage.store import Store
from tasks.bus.signals import Update

# Up to this much of a turn's messages is kept, so that its result needs no second read.
MAX_KEPT_BYTES = 16 * 1024


class InvocationStream(Stream):
    def __init__(self, store: Store, scope: Scope, first: TurnWithMessages, after: Position) -> None:
        """`first` begins with the turn's first message."""
        super().__init__(first.session.id, after)
        self._store, self._scope, self._invocation_id = store, scope, first.turn.id
        self._kept: list[views.Message] | None = []
        self._kept_bytes = 0
        self._shown: views.Invocation | None = None
        self._show_read(first)

    def read(self) -> None:
        self._show_read(feed.read_turn(self._store.db, self._scope, self._invocation_id, self.position.sequence))

    def apply(self, update: Update) -> None:
        if turn := next((turn for turn in update.turns if turn.id == self._invocation_id), None):
            self._show(turn, [message for message in update.messages if message.invocation_id == turn.id], update.to)
        else:
            self.advance(update.to, self._shown, replaces_previews=False)

    def _show_read(self, found: TurnWithMessages) -> None:
        messages = [views.message(message, found.turn.agent_id) for message in found.messages]
        position = found.session.position
        if found.has_more:
            self._kept = None
            if found.turn.is_live:
                self.is_behind = True
                position = self.position._replace(sequence=max(self.position.sequence, messages[-1].sequence))
        self._show(views.invocation(found.turn), messages, position)

    def _show(self, turn: views.Invocation, messages: list[views.Message], position: Position) -> None:
        is_live, has_moved = turn.status in LIVE, position.steps > self.position.steps
        position = position if has_moved else self.position
        unseen = [message for message in messages if message.sequence > self.position.sequence]
        is_news = has_moved and (unseen or turn != self._shown)  # or another turn of the Session has moved
        kept = None if self._kept is None else self._kept + messages
        ending = None if is_live else self._ending(turn, kept, position)
        self._kept_bytes += len(encode(messages)) if is_live else 0
        self._kept = kept if self._kept_bytes <= MAX_KEPT_BYTES else None
        has_reply, self._shown = any(message.role == "assistant" for message in unseen), turn
        self.advance(position, turn, replaces_previews=has_reply or not is_live)
        if isinstance(ending, events.LongTurnEnded):
            self.long_ending, self.ending = ending, "terminal"
        elif ending:
            self.events.append(ending)
            self.ending = "terminal"
        elif is_news:
            self.events.append(events.TurnAdvanced(position, turn, unseen))

    def _ending(
        self, turn: views.Invocation, messages: list[views.Message] | None, position: Position
    ) -> events.TurnEnded | events.LongTurnEnded:
        spec = self._store.spec_as_sent(turn.spec_id)
        if messages is not None:
            return events.TurnEnded(position, views.result(structs.replace(turn, spec=spec), messages))
        found = feed.read_turn(self._store.db, self._scope, turn.id)
        if found.has_more:
            return events.LongTurnEnded(position, long_results.as_json(self._store, found.session, found.turn))
        return events.TurnEnded(position, found.result(spec))
