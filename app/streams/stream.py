"""What the two streams share: they turn previews and notices into events, in order and with no gap unmarked."""

from abc import ABC, abstractmethod

from app.streams import events
from app.streams.listener import Item
from models.codec import decoder
from models.domain import views
from models.domain.sessions import Position
from tasks.bus.signals import Notice, Preview, TryId, Update

_decode_update = decoder(Update | None)


class Stream(ABC):
    """A subclass turns commits into events with read() and apply(), and says when there will be no more."""

    def __init__(self, session_id: str, position: Position) -> None:
        self.session_id, self.position = session_id, position
        self.events: list[events.Event] = []  # not yet sent
        self.long_ending: events.LongTurnEnded | None = None  # follows them
        self.ending: events.CloseReason | None = None
        self.is_behind = False  # there is more to read, once the events have been sent
        self._claim: tuple[str, int] | None = None  # the running turn, and its attempt
        self._try_id: TryId | None = None  # of the model call being previewed
        self._offset: int | None = 0  # of its next preview; None once they are withdrawn
        self._has_previewed = False

    @property
    def expects_previews(self) -> bool:
        return self._claim is not None

    @abstractmethod
    def read(self) -> None:
        """Catches up from Postgres."""

    @abstractmethod
    def apply(self, update: Update) -> None:
        """Takes the commit that directly follows this stream's position."""

    def advance(self, position: Position, turn: views.Invocation | None, *, replaces_previews: bool) -> None:
        """`turn` is the one to preview. Previews that are outdated and not replaced, as a lost worker's, must go."""
        claim = (turn.id, turn.attempt) if turn and turn.status == "running" else None
        if (claim, position.sequence) != (self._claim, self.position.sequence):
            if self._has_previewed and not replaces_previews:
                self._withdraw_previews(were_some_lost=False)
            self._has_previewed = False
        self.position, self._claim = position, claim

    def take(self, item: Item) -> None:
        if isinstance(item, Preview):
            if item.try_id.steps > self.position.steps and not self.is_behind:
                self.read()
            is_current = (item.invocation_id, item.attempt) == self._claim and item.sequence == self.position.sequence
            if is_current and not self.ending:
                self._preview(item)
        elif isinstance(item, Notice) and item.steps > self.position.steps:
            update = _decode_update(item.update)
            if update and update.after == self.position:
                self.apply(update)
            elif not self.is_behind:
                self.read()
        elif item == "gap" and self._has_previewed:
            self._withdraw_previews(were_some_lost=True)
        elif item == "read":
            self.is_behind = False
            self.read()

    def _preview(self, preview: Preview) -> None:
        if self._try_id is None or preview.try_id > self._try_id:
            if self._has_previewed:
                self._withdraw_previews(were_some_lost=False)
            self._try_id, self._offset = preview.try_id, 0
        if preview.try_id != self._try_id or self._offset is None:
            return
        if preview.offset < self._offset:  # of a replay
            if preview.next_offset <= self._offset:
                return
            preview = preview.beyond(self._offset)
        if preview.offset != self._offset:
            self._withdraw_previews(were_some_lost=True)
        elif preview.block:
            self._offset, self._has_previewed = preview.next_offset, True
            place = preview.invocation_id, preview.attempt, preview.iteration, preview.block
            if preview.begins:
                self.events.append(events.BlockBegan(*place))
            if preview.text:
                self.events.append(events.BlockGrew(*place, preview.text))
            if preview.ends:
                self.events.append(events.BlockEnded(*place))

    def _withdraw_previews(self, *, were_some_lost: bool) -> None:
        """The rest of the call's previews are of no use without what came before, so they are dropped too."""
        self.events.append(events.PreviewsWithdrawn(were_some_lost))
        self._offset, self._has_previewed = None, False
