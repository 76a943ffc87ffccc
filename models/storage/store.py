"""Loads the state that a transition decides from, and commits what it decides."""

from datetime import timedelta
from typing import Any, NamedTuple, Protocol, TypeVar

import sqlalchemy as sa
from cachetools import TTLCache

from models import catalog
from models.catalog.prices import Prices
from models.codec import Json, encode
from models.domain.ledger import BYTES_A_TOKEN
from models.domain.scope import Scope
from models.domain.sessions import Session, Summary
from models.domain.spec import Spec, SpecSnapshot, parse_spec
from models.domain.state import Start, State
from models.domain.tools import McpTool
from models.domain.turns import Discovery, Nudge, Turn
from models.errors import not_found
from models.rules.change import Change
from models.storage.commit import commit
from models.storage.database import Database
from models.storage.hindsight import current_from
from models.storage.queries import NOW, Count, Lookup, Prepared, Query, array_of, number, text, whole
from models.storage.tables import (
    IS_HEAD,
    compactions,
    discoveries,
    invocations,
    messages,
    nudges,
    sessions,
    specs,
    summaries,
    tenants,
)

S = TypeVar("S", bound="OfSession")

SPEC_CACHE_BYTES, SPEC_CACHE_SECONDS = 64 << 20, 600


class OfSession(Protocol):
    session: Session


class StoredSpec(NamedTuple):
    as_sent: Json
    parsed: Spec


def state_columns(turn: Any) -> list[Any]:
    pending = sa.select(nudges).where(nudges.c.invocation_id == turn.c.id, nudges.c.status == "pending")
    behind = invocations.alias("behind")
    return [
        NOW.label("now"),
        sessions.table_valued().label("session"),
        turn.table_valued().label("turn"),
        array_of(pending.order_by(nudges.c.created_at, nudges.c.id), nudges).label("nudges"),
        whole(behind, "next_turn", behind.c.id == sessions.c.line.op("->>")(sa.literal_column("0"))),
    ]


live_turn = sa.select(invocations).where(invocations.c.session_id == sessions.c.id, IS_HEAD).lateral("live_turn")

_tenant = whole(tenants, "tenant", tenants.c.app_id == sessions.c.app_id, tenants.c.tenant_key == sessions.c.tenant_key)
_with_turn = sa.select(*state_columns(invocations), _tenant).join_from(invocations, sessions)
_with_turn = _with_turn.where(invocations.c.id == text("id"))
_last = sa.select(messages).where(messages.c.session_id == sessions.c.id, messages.c.sequence == sessions.c.sequence)
with_live_turn = sa.select(*state_columns(live_turn), _tenant).select_from(sessions.outerjoin(live_turn, sa.true()))
# A worker of the last release goes on writing to `summaries` until it is replaced.
all_summaries = sa.union_all(*(sa.select(table).filter_by(session_id=text("id")) for table in (compactions, summaries)))

_TURN = Lookup(_with_turn, State)
_FOR_WORKER = Lookup(_with_turn.add_columns(array_of(_last, messages).label("last_messages")), Start)
_SESSION = Prepared(with_live_turn.where(sessions.c.id == text("id")), State)
_SPEC = Prepared(sa.select(specs).filter_by(id=text("id")), SpecSnapshot)
_SUMMARY = Prepared(all_summaries.order_by(sa.desc("through_sequence")).limit(1), Summary)
_bytes = sa.func.coalesce(sa.func.sum(sa.func.octet_length(sa.cast(messages.c.content, sa.Text))), 0).label("count")
_BYTES_AFTER = Query(
    sa.select(_bytes).where(*current_from(text("id"), number("after") + 1), ~messages.c.omitted), Count
)
_DISCOVERY = Prepared(sa.select(discoveries).filter_by(invocation_id=text("id")), Discovery)


def visible(state: S | None, scope: Scope | None, what: str) -> S:
    """No scope means the runtime itself."""
    if state is None or (scope and not scope.sees(state.session)):
        raise not_found(what)
    return state


class Store:
    def __init__(self, db: Database, lease: timedelta) -> None:
        self.db, self.lease = db, lease
        # Snapshots never change, so this cannot be stale. They expire so that an erased one does not stay in memory.
        self._specs: TTLCache[str, StoredSpec] = TTLCache(SPEC_CACHE_BYTES, SPEC_CACHE_SECONDS, getsizeof=_weight)

    def load_turn(self, scope: Scope | None, invocation_id: str) -> State:
        return visible(self.db.look_up(_TURN, id=invocation_id), scope, "Invocation")

    def load_for_worker(self, invocation_id: str) -> Start:
        return visible(self.db.look_up(_FOR_WORKER, id=invocation_id), None, "Invocation")

    def load_session(self, scope: Scope, session_id: str) -> State:
        """A Session with its live turn, if it has one."""
        return visible(self.db.first(_SESSION, id=session_id), scope, "Session")

    def spec(self, turn: Turn) -> Spec:
        return self._stored_spec(turn.spec_id).parsed

    def spec_as_sent(self, spec_id: str) -> Json:
        return self._stored_spec(spec_id).as_sent

    def summary(self, session: Session) -> Summary | None:
        return self.db.first(_SUMMARY, id=session.id) if session.compaction else None

    def summary_through(self, session: Session, sequence: int) -> Summary | None:
        """One that may since have been followed by others."""
        rows = all_summaries.subquery()
        return self.db.first(Query(sa.select(rows).filter_by(through_sequence=sequence), Summary), id=session.id)

    def bytes_after(self, session: Session, sequence: int) -> int:
        """Of the messages that the model is to be sent."""
        return self.db.all(_BYTES_AFTER, id=session.id, after=sequence)[0].count

    def prompt_tokens(self, session: Session, turn: Turn) -> int:
        """A guess at the size of the turn's next request, for one who has not built it."""
        summary = self.summary(session)
        stored = self.bytes_after(session, summary.through_sequence if summary else 0)
        return (stored + len(encode([summary, self.spec_as_sent(turn.spec_id)]))) // BYTES_A_TOKEN

    def discovered_tools(self, turn: Turn) -> list[McpTool] | None:
        return found.tools if (found := self.db.first(_DISCOVERY, id=turn.id)) else None

    def nudge(self, turn: Turn, **columns: str) -> Nudge | None:
        """Read it after the load, and the commit's guard covers it too."""
        return self.db.first(Query(sa.select(nudges).filter_by(invocation_id=turn.id, **columns), Nudge))

    def change(self, state: State, by: str | None = None) -> Change:
        return Change(state, self.lease, _prices_of, by)

    def commit(self, change: Change) -> None:
        """Raises Conflict, having written nothing, if the Session has changed since it was loaded."""
        if not change.is_empty or change.session.version == 0:
            commit(self.db, change)

    def keep_spec(self, spec_id: str, as_sent: Json, parsed: Spec) -> None:
        """One that this process has in hand, and is about to need."""
        if spec_id not in self._specs:
            self._specs[spec_id] = StoredSpec(as_sent, parsed)

    def _stored_spec(self, spec_id: str) -> StoredSpec:
        if not (stored := self._specs.get(spec_id)):
            if not (snapshot := self.db.first(_SPEC, id=spec_id)):
                raise not_found("Invocation")
            stored = self._specs[spec_id] = StoredSpec(snapshot.body, parse_spec(snapshot.body))
        return stored


def _prices_of(provider: str, model_id: str) -> Prices | None:
    return catalog.find(provider, model_id).prices


def _weight(stored: StoredSpec) -> int:
    return min(SPEC_CACHE_BYTES, 1000 + 4 * len(encode(stored.as_sent)))  # the cache raises for more than it holds
