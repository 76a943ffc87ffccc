"""The stream of one Session's transcript."""

from app import frames
from app.stream import Stream
from models import feed, store, views
from models.feed import Position
from models.records import LIVE
from models.scope import Scope
from tasks.signals import Update

PAGE = 100


class TranscriptStream(Stream):
    def __init__(self, scope: Scope, session_id: str, after: Position) -> None:
        super().__init__(session_id, None, after)
        self._scope, self.is_behind = scope, True

    def read(self) -> None:
        """One page, so that a long transcript is never in memory whole."""
        state = store.load_session(self._scope, self.session_id)
        cut = feed.position(state.session)
        messages, changes, reached = feed.page(state, self.position, cut, PAGE)
        if messages and reached.sequence == cut.sequence:
            _, changes, reached = feed.page(state, reached, cut, PAGE)
        self._show(messages, changes, reached)
        self.is_behind = self.position.steps < cut.steps
        if not self.is_behind and not state.turn:
            self.ending = "terminal"

    def apply(self, update: Update) -> None:
        turns = {turn.id: turn for turn in update.turns}
        changes = [views.invocation_change(row, turns[row.invocation_id]) for row in update.transitions]
        self._show(update.messages, changes, update.to)
        if not any(turn.status in LIVE for turn in update.turns):
            self.ending = "terminal"

    def _show(self, messages: list[views.Message], changes: list[views.InvocationChange], to: Position) -> None:
        if messages or changes:
            self.advance(to, replaces_previews=any(message.role == "assistant" for message in messages))
            cursor = self.cursor()
            self.out.append(frames.on_wire(frames.TranscriptUpdate(self.session_id, messages, changes, cursor), cursor))
