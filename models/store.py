"""Loads the state that a transition decides from, and runs transitions to a commit."""

import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import sqlalchemy as sa
from cachetools import LRUCache, cached

from models import db, views
from models.change import Change
from models.codec import Json, encode
from models.commit import commit
from models.errors import Conflict, Unavailable, not_found
from models.records import Message, Session, SpecSnapshot, State
from models.scope import Scope
from models.spec import Spec, parse_spec
from models.tables import IS_LIVE, invocations, messages, nudges, sessions, specs

T = TypeVar("T")
S = TypeVar("S", bound="OfSession")

CONFLICT_TRIES = 40


class OfSession(Protocol):
    session: Session


class WithLastMessage(State, kw_only=True):
    last_message: Message


def whole(table: sa.Table, name: str, *conditions: Any) -> sa.Label[Any]:
    """The one row of `table` that meets the conditions, as a column of an outer query."""
    return sa.select(table.table_valued()).where(*conditions).correlate_except(table).scalar_subquery().label(name)


def state_columns(turn: Any) -> list[Any]:
    pending = sa.select(nudges).where(nudges.c.invocation_id == turn.c.id, nudges.c.status == "pending")
    return [
        db.NOW.label("now"),
        sessions.table_valued().label("session"),
        turn.table_valued().label("turn"),
        db.array_of(pending.order_by(nudges.c.created_at, nudges.c.id), nudges).label("nudges"),
    ]


live_turn = sa.select(invocations).where(invocations.c.session_id == sessions.c.id, IS_LIVE).lateral("live_turn")

_with_turn = (
    sa.select(*state_columns(invocations)).join_from(invocations, sessions).where(invocations.c.id == db.text("id"))
)
_TURN = db.Prepared(_with_turn, State)
_last = messages.c.session_id == sessions.c.id, messages.c.sequence == sessions.c.sequence
_FOR_WORKER = db.Prepared(_with_turn.add_columns(whole(messages, "last_message", *_last)), WithLastMessage)
_SESSION = db.Prepared(
    sa.select(*state_columns(live_turn))
    .select_from(sessions.outerjoin(live_turn, sa.true()))
    .where(sessions.c.id == db.text("id")),
    State,
)
_SPEC = db.Prepared(sa.select(specs).where(specs.c.id == db.text("id")), SpecSnapshot)


def visible(state: S | None, scope: Scope | None, what: str) -> S:
    """No scope means the runtime itself."""
    if state is None or (scope and not scope.sees(state.session)):
        raise not_found(what)
    return state


def load_turn(scope: Scope | None, invocation_id: str) -> State:
    return visible(_TURN.first(id=invocation_id), scope, "Invocation")


def load_for_worker(invocation_id: str) -> WithLastMessage:
    """The last message is usually the only one that the worker has not seen."""
    return visible(_FOR_WORKER.first(id=invocation_id), None, "Invocation")


def load_session(scope: Scope, session_id: str) -> State:
    """A Session with its live turn, if it has one."""
    return visible(_SESSION.first(id=session_id), scope, "Session")


class StoredSpec(NamedTuple):
    as_sent: Json
    parsed: Spec


@cached(LRUCache(64 << 20, getsizeof=lambda stored: 1000 + 4 * len(encode(stored.as_sent))))
def _stored_spec(spec_id: str) -> StoredSpec:
    """Snapshots never change, so the cache cannot be stale."""
    if not (snapshot := _SPEC.first(id=spec_id)):
        raise not_found("Invocation")
    return StoredSpec(snapshot.body, parse_spec(snapshot.body))


def load_spec(spec_id: str) -> Spec:
    return _stored_spec(spec_id).parsed


def spec_as_sent(spec_id: str) -> Json:
    return _stored_spec(spec_id).as_sent


def tries() -> Iterator[int]:
    """Paces a loop that loads, decides and commits until it wins."""
    for number in range(CONFLICT_TRIES):
        if number > 1:
            time.sleep(random.uniform(0, 0.003 * number))
        yield number
    raise Unavailable("the Session is changing too quickly")


def transact(load: Callable[[], State], transition: Callable[[Change], T]) -> tuple[Change, T]:
    for _ in tries():
        change = Change(load())
        outcome = transition(change)
        try:
            if change:
                commit(change)
            break
        except Conflict:
            continue
    return change, outcome


def with_spec(state: State) -> views.Invocation:
    assert state.turn
    return views.invocation(state.turn, spec_as_sent(state.turn.spec_id))
