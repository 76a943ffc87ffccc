"""The stream of one Session's transcript."""

from app.streams import events
from app.streams.stream import Stream
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import Position
from models.domain.turns import LIVE
from models.reads import feed
from models.storage.store import Store
from tasks.bus.signals import Update

PAGE = 100


class TranscriptStream(Stream):
    def __init__(self, store: Store, scope: Scope, session_id: str, after: Position) -> None:
        super().__init__(session_id, after)
        self._store, self._scope, self.is_behind = store, scope, True
        self._head: views.Invocation | None = None

    def read(self) -> None:
        """One page, so that a long transcript is never in memory whole."""
        state = self._store.load_session(self._scope, self.session_id)
        cut, self._head = state.session.position, views.invocation(state.turn) if state.turn else None
        messages, changes, reached = feed.page(self._store.db, state, self.position, cut, PAGE)
        if messages and reached.sequence == cut.sequence:
            _, changes, reached = feed.page(self._store.db, state, reached, cut, PAGE)
        self._show(messages, changes, reached)
        self.is_behind = self.position.steps < cut.steps
        if not self.is_behind and not state.turn:
            self.ending = "terminal"

    def apply(self, update: Update) -> None:
        turns = {turn.id: turn for turn in update.turns}
        changes = [views.invocation_change(row, turns[row.invocation_id]) for row in update.transitions]
        for turn in update.turns:  # a head that ends comes before the next
            if not turn.queued_input:
                self._head = turn if turn.status in LIVE else None
        self._show(update.messages, changes, update.to)
        if not self._head:
            self.ending = "terminal"

    def _show(self, messages: list[views.Message], changes: list[views.InvocationChange], to: Position) -> None:
        self.advance(to, self._head, replaces_previews=any(message.role == "assistant" for message in messages))
        if messages or changes:
            self.events.append(events.TranscriptAdvanced(to, messages, changes))
