"""Reading a Session's messages and status changes in order."""

from typing import NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from models import db, store, views
from models.change import Change
from models.records import Message, Session, State, Transition, Turn
from models.scope import Scope
from models.tables import invocations, messages, sessions, transitions


class Position(NamedTuple):
    """A point in a Session. Neither number has gaps, and neither ever falls."""

    sequence: int
    revision: int

    @property
    def steps(self) -> int:
        """Orders the points that one Session has passed through."""
        return self.sequence + self.revision


def position(session: Session) -> Position:
    return Position(session.sequence, session.revision)


class TurnWithMessages(Struct):
    session: Session
    turn: Turn
    messages: list[Message]

    def result(self) -> views.Result:
        shown = [views.message(message, self.turn.agent_id) for message in self.messages]
        return views.result(views.invocation(self.turn, store.spec_as_sent(self.turn.spec_id)), shown)


class Ending(Transition):
    turn: Turn | None


class Moved(Struct):
    id: str
    steps: int | None


_own_messages = sa.select(messages).where(
    messages.c.session_id == invocations.c.session_id,
    messages.c.sequence > sa.func.greatest(invocations.c.first_sequence - 1, db.number("after")),
    messages.c.sequence <= invocations.c.last_sequence,
)
_TURN = db.Prepared(
    sa.select(
        sessions.table_valued().label("session"),
        invocations.table_valued().label("turn"),
        db.array_of(_own_messages.order_by(messages.c.sequence), messages).label("messages"),
    )
    .join_from(invocations, sessions)
    .where(invocations.c.id == db.text("id")),
    TurnWithMessages,
)


def _between(table: sa.Table, counter: str) -> sa.Select[tuple[object, ...]]:
    in_range = table.c[counter] > db.number("after"), table.c[counter] <= db.number("through")
    return sa.select(table).where(table.c.session_id == db.text("id"), *in_range).order_by(table.c[counter])


_ended_by = invocations.c.id == transitions.c.invocation_id, invocations.c.status == transitions.c.status
_MESSAGES = db.Prepared(_between(messages, "sequence"), Message)
_CHANGES = db.Prepared(
    _between(transitions, "revision").add_columns(store.whole(invocations, "turn", *_ended_by)), Ending
)

_known = sa.func.json_each_text(sa.cast(db.text("known"), sa.JSON)).table_valued("key", "value")
_steps = sa.select(sessions.c.sequence + sessions.c.revision).where(sessions.c.id == _known.c.key).scalar_subquery()
_MOVED = db.Prepared(
    sa.select(_known.c.key.label("id"), _steps.label("steps")).where(
        _steps.is_distinct_from(sa.cast(_known.c.value, sa.BigInteger))
    ),
    Moved,
)


def read_turn(scope: Scope, invocation_id: str, after_sequence: int = 0) -> TurnWithMessages:
    """A turn and its messages, from one snapshot."""
    return store.visible(_TURN.first(id=invocation_id, after=after_sequence), scope, "Invocation")


def as_admitted(change: Change) -> TurnWithMessages:
    """What read_turn() would have given at the moment of the admission."""
    return TurnWithMessages(change.session, change.turn, change.written(Message)[-1:])


def messages_between(session: Session, after: int, through: int) -> list[Message]:
    return _MESSAGES.all(id=session.id, after=after, through=through)


def page(
    state: State, after: Position, cut: Position, limit: int
) -> tuple[list[views.Message], list[views.InvocationChange], Position]:
    """The next messages up to `cut` or, once there are none, the next changes; and the position after them."""
    session = state.session
    if after.sequence < cut.sequence:
        through = min(cut.sequence, after.sequence + limit)
        shown = [views.message(row, session.agent_id) for row in messages_between(session, after.sequence, through)]
        return shown, [], after._replace(sequence=through)
    through = max(after.revision, min(cut.revision, after.revision + limit))
    rows = _CHANGES.all(id=session.id, after=after.revision, through=through)
    changes = [views.invocation_change(row, views.invocation(row.turn) if row.turn else None) for row in rows]
    return [], changes, after._replace(revision=through)


def moved(steps_by_session: str) -> dict[str, int | None]:
    """Of a JSON object of Sessions and their known steps, those that have moved on or, with None, are gone."""
    return {row.id: row.steps for row in _MOVED.all(known=steps_by_session)}
