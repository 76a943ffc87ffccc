"""What a transition decides from."""

from datetime import datetime

from msgspec import Struct

from models.domain.sessions import Session
from models.domain.turns import Nudge, Turn


class State(Struct):
    """A Session, one of its turns, and that turn's pending nudges."""

    now: datetime
    session: Session
    turn: Turn | None = None
    nudges: list[Nudge] = []
    next_turn: Turn | None = None  # the first in the Session's line

    @property
    def the_turn(self) -> Turn:
        """Of a state that was loaded by its turn."""
        assert self.turn
        return self.turn
