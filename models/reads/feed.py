"""Reading a Session's messages and status changes in order."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from models.codec import Json, dumps
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import Message, Position, Session, Transition
from models.domain.state import State
from models.domain.turns import Turn
from models.errors import not_found
from models.reads import history
from models.reads.page_bytes import bounded
from models.rules.change import TurnChange
from models.storage.database import Database
from models.storage.queries import Count, Prepared, Query, array_of, number, text, whole
from models.storage.store import visible
from models.storage.tables import invocations, messages, sessions, transitions


class TurnWithMessages(Struct):
    session: Session
    turn: Turn
    messages: list[Message]  # the first page of those that were asked for

    @property
    def has_more(self) -> bool:
        return bool(self.messages) and self.messages[-1].sequence < self.turn.last_sequence

    def result(self, spec_as_sent: Json) -> views.Result:
        shown = [views.message(message, self.turn.agent_id) for message in self.messages]
        return views.result(views.invocation(self.turn, spec_as_sent), shown)


class Ending(Transition, kw_only=True):
    turn: Turn | None


class Moved(Struct):
    id: str
    steps: int | None


def _of_turn(column: Any) -> sa.ScalarSelect[Any]:
    return sa.select(column).where(invocations.c.id == text("id")).correlate(None).scalar_subquery()


_own_messages = history.page_query(
    _of_turn(invocations.c.session_id),
    _of_turn(sa.func.greatest(invocations.c.first_sequence - 1, number("after"))),
    _of_turn(invocations.c.last_sequence),
    history.MOST_A_PAGE,
)
_TURN = Prepared(
    sa.select(
        sessions.table_valued().label("session"),
        invocations.table_valued().label("turn"),
        array_of(_own_messages, messages).label("messages"),
    )
    .join_from(invocations, sessions)
    .where(invocations.c.id == text("id")),
    TurnWithMessages,
)

_ended_by = invocations.c.id == transitions.c.invocation_id, invocations.c.status == transitions.c.status
_in_range = transitions.c.revision > number("after"), transitions.c.revision <= number("through")
_changes = sa.select(transitions, whole(invocations, "turn", *_ended_by)).where(transitions.c.session_id == text("id"))
_CHANGES = bounded(_changes.where(*_in_range).order_by(transitions.c.revision), Ending, prepared=True)

_known = sa.func.json_each_text(sa.cast(text("known"), sa.JSON)).table_valued("key", "value")
_steps = sa.select(sessions.c.sequence + sessions.c.revision).where(sessions.c.id == _known.c.key).scalar_subquery()
_MOVED = Prepared(
    sa.select(_known.c.key.label("id"), _steps.label("steps")).where(
        _steps.is_distinct_from(sa.cast(_known.c.value, sa.BigInteger))
    ),
    Moved,
)


def read_turn(db: Database, scope: Scope, invocation_id: str, after_sequence: int = 0) -> TurnWithMessages:
    """A turn and a page of its messages, from one snapshot."""
    return visible(db.first(_TURN, id=invocation_id, after=after_sequence), scope, "Invocation")


def as_admitted(change: TurnChange) -> TurnWithMessages:
    """What read_turn(db) would have given at the moment of the admission."""
    return TurnWithMessages(change.session, change.turn, change.new_messages)


def messages_between(db: Database, session: Session, after: int, through: int) -> list[Message]:
    """The first page of them, which holds at least one. Go on from the last one's sequence."""
    found = history.page(db, session, after, through) if after < through else []
    if not found and after < through:  # sequences have no gaps, so it has been erased
        raise not_found("Session")
    return found


def pages_of_turn(db: Database, session: Session, turn: Turn) -> Iterator[list[Message]]:
    after = turn.first_sequence - 1
    while after < turn.last_sequence:
        yield (found := messages_between(db, session, after, turn.last_sequence))
        after = found[-1].sequence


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
        return FeedPage(shown, [], after._replace(sequence=shown[-1].sequence))
    through = max(after.revision, min(cut.revision, after.revision + limit))
    rows = [row for row in db.all(_CHANGES, id=session.id, after=after.revision, through=through) if row]
    changes = [views.invocation_change(row, views.invocation(row.turn) if row.turn else None) for row in rows]
    return FeedPage([], changes, after._replace(revision=rows[-1].revision if rows else through))


def position_at(db: Database, session: Session, sequence: int) -> Position:
    """Just before the next message came."""
    if sequence >= session.sequence:
        return session.position
    last = sa.select(sa.func.coalesce(sa.func.max(transitions.c.revision), 0).label("count"))
    earlier = last.where(transitions.c.session_id == session.id, transitions.c.through_sequence <= sequence)
    return Position(sequence, db.all(Query(earlier, Count))[0].count)


def moved(db: Database, known_steps: dict[str, int]) -> dict[str, int | None]:
    """Of some Sessions and their known steps, those that have moved on or, with None, are gone."""
    return {row.id: row.steps for row in db.all(_MOVED, known=dumps(known_steps))}
