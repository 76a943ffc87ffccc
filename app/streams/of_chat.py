"""The stream of one turn for a browser. It ends with the turn, or when the next move is the browser's."""

from app.streams import events
from app.streams.stream import Stream
from models.domain import views
from models.domain.sessions import START
from models.domain.tokens import Grant, Token
from models.domain.turns import Turn
from models.reads import feed
from models.reads.feed import TurnWithMessages
from models.storage.database import Database
from tasks.bus.signals import Update


def waits_for_browser(turn: Turn, grant: Grant) -> bool:
    return turn.status == "waiting" and all(map(grant.is_up_to_browser, turn.progress.calls))


class ChatStream(Stream):
    def __init__(self, db: Database, token: Token, first: TurnWithMessages) -> None:
        super().__init__(first.session.id, START)
        self._db, self._token, self._shown = db, token, views.invocation(first.turn)
        self._show(first)

    def read(self) -> None:
        self._show(feed.read_turn(self._db, self._token.scope, self._shown.id, self.position.sequence))

    def apply(self, update: Update) -> None:
        """A notice leaves out reasoning and who is to answer a call, so only a change of status is taken from it."""
        turn = next((turn for turn in update.turns if turn.id == self._shown.id), None)
        if turn and (update.messages or turn.status not in ("queued", "running")):
            return self.read()
        self._shown = turn or self._shown
        self.advance(update.to, self._shown, replaces_previews=False)

    def _show(self, found: TurnWithMessages) -> None:
        turn, messages = found.turn, found.messages
        self._shown = views.invocation(turn)
        self.is_behind = found.has_more
        position = self.position._replace(sequence=messages[-1].sequence) if found.has_more else found.session.position
        has_reply = any(message.role == "assistant" for message in messages)
        self.advance(position, self._shown, replaces_previews=has_reply)
        self.events.append(events.TurnRead(turn, messages, is_up_to_date=not found.has_more))
        if not found.has_more and (not turn.is_live or waits_for_browser(turn, self._token.grant)):
            self.ending = "terminal"
