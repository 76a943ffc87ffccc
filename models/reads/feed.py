"""Reading a Session's messages and status changes in order."""

from typing import NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from models.codec import Json, dumps
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import Message, Position, Session, Transition
from models.domain.state import State
from models.domain.turns import Turn
from models.rules.change import TurnChange
from models.storage.database import Database
from models.storage.queries import Prepared, array_of, number, text, whole
from models.storage.store import visible
from models.storage.tables import invocations, messages, sessions, transitions


class TurnWithMessages(Struct):
    session: Session
    turn: Turn
    messages: list[Message]

    def result(self, spec_as_sent: Json) -> views.Result:
        shown = [views.message(message, self.turn.agent_id) for message in self.messages]
        return views.result(views.invocation(self.turn, spec_as_sent), shown)


class Ending(Transition):
    turn: Turn | None


class Moved(Struct):
    id: str
    steps: int | None


_own_messages = sa.select(messages).where(
    messages.c.session_id == invocations.c.session_id,
    messages.c.sequence > sa.func.greatest(invocations.c.first_sequence - 1, number("after")),
    messages.c.sequence <= invocations.c.last_sequence,
)
_TURN = Prepared(
    sa.select(
        sessions.table_valued().label("session"),
        invocations.table_valued().label("turn"),
        array_of(_own_messages.order_by(messages.c.sequence), messages).label("messages"),
    )
    .join_from(invocations, sessions)
    .where(invocations.c.id == text("id")),
    TurnWithMessages,
)


def _between(table: sa.Table, counter: str) -> sa.Select[tuple[object, ...]]:
    in_range = table.c[counter] > number("after"), table.c[counter] <= number("through")
    return sa.select(table).where(table.c.session_id == text("id"), *in_range).order_by(table.c[counter])


_ended_by = invocations.c.id == transitions.c.invocation_id, invocations.c.status == transitions.c.status
_MESSAGES = Prepared(_between(messages, "sequence"), Message)
_CHANGES = Prepared(_between(transitions, "revision").add_columns(whole(invocations, "turn", *_ended_by)), Ending)

_known = sa.func.json_each_text(sa.cast(text("known"), sa.JSON)).table_valued("key", "value")
_steps = sa.select(sessions.c.sequence + sessions.c.revision).where(sessions.c.id == _known.c.key).scalar_subquery()
_MOVED = Prepared(
    sa.select(_known.c.key.label("id"), _steps.label("steps")).where(
        _steps.is_distinct_from(sa.cast(_known.c.value, sa.BigInteger))
    ),
    Moved,
)


def read_turn(db: Database, scope: Scope, invocation_id: str, after_sequence: int = 0) -> TurnWithMessages:
    """A turn and its messages, from one snapshot."""
    return visible(db.first(_TURN, id=invocation_id, after=after_sequence), scope, "Invocation")


def as_admitted(change: TurnChange) -> TurnWithMessages:
    """What read_turn(db) would have given at the moment of the admission."""
    return TurnWithMessages(change.session, change.turn, change.new_messages)


def messages_between(db: Database, session: Session, after: int, through: int) -> list[Message]:
    return db.all(_MESSAGES, id=session.id, after=after, through=through)


class FeedPage(NamedTuple):
    messages: list[views.Message]
    changes: list[views.InvocationChange]
    reached: Position


def page(db: Database, state: State, after: Position, cut: Position, limit: int) -> FeedPage:
    """The next messages up to `cut` or, once there are none, the next changes."""
    session = state.session
    if after.sequence < cut.sequence:
        through = min(cut.sequence, after.sequence + limit)
        shown = [views.message(row, session.agent_id) for row in messages_between(db, session, after.sequence, through)]
        return FeedPage(shown, [], after._replace(sequence=through))
    through = max(after.revision, min(cut.revision, after.revision + limit))
    rows = db.all(_CHANGES, id=session.id, after=after.revision, through=through)
    changes = [views.invocation_change(row, views.invocation(row.turn) if row.turn else None) for row in rows]
    return FeedPage([], changes, after._replace(revision=through))


def moved(db: Database, known_steps: dict[str, int]) -> dict[str, int | None]:
    """Of some Sessions and their known steps, those that have moved on or, with None, are gone."""
    return {row.id: row.steps for row in db.all(_MOVED, known=dumps(known_steps))}
