"""What a transition decides from."""

from datetime import datetime

from msgspec import Struct

from models.domain.sessions import Message, Session
from models.domain.tenants import Tenant
from models.domain.turns import Nudge, Turn


class State(Struct):
    """A Session, one of its turns, and that turn's pending nudges."""

    now: datetime
    session: Session
    turn: Turn | None = None
    nudges: list[Nudge] = []
    next_turn: Turn | None = None  # the first in the Session's line
    tenant: Tenant | None = None  # if it has settings

    @property
    def the_turn(self) -> Turn:
        """Of a state that was loaded by its turn."""
        assert self.turn
        return self.turn


class Start(State, kw_only=True):
    """What a worker begins a segment from."""

    last_messages: list[Message]  # which are usually the only ones that it has not seen
