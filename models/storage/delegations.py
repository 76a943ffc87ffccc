"""The outbox between parents and children. A commit on either side makes their row due, and a relay acts on it."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from models.codec import dumps
from models.domain.delegation import Delegation
from models.domain.turns import Turn
from models.errors import Overtaken
from models.rules.reports import Report
from models.storage.database import Database
from models.storage.queries import NOW, Id, Prepared, later, rows_in, text, whole
from models.storage.tables import delegations, invocations, messages, sessions

REPORTS_AT_ONCE = 32

_row, _child = delegations.c, invocations.c


class Due(Struct, frozen=True):
    parent_id: str
    app_id: str
    tenant_key: str


def _reports() -> Prepared[Report]:
    its_own = messages.c.sequence.between(_child.first_sequence, _child.last_sequence)
    replies = sa.select(messages.table_valued()).where(messages.c.session_id == _child.session_id, its_own)
    replies = replies.where(messages.c.role == "assistant", _child.ended_at.is_not(None))
    last_reply = replies.join_from(invocations, messages, _child.id == _row.child_id).correlate(delegations)
    due = sa.select(
        delegations,
        whole(invocations, "child", _child.id == _row.child_id),
        last_reply.order_by(messages.c.sequence.desc()).limit(1).label("last_reply"),
    )
    due = due.where(_row.parent_id == text("parent_id"), _row.id > text("after"), _row.due_at.is_not(None))
    return Prepared(due.order_by(_row.id).limit(REPORTS_AT_ONCE), Report)


def _acted_on() -> Prepared[Id]:
    given = rows_in("seen", [sa.column("id", sa.Text), sa.column("news", sa.BigInteger)], "seen").c
    # It waits for no commit, which may hold one of these rows and want another. That commit has news in any case.
    same = sa.select(_row.id).where(_row.id == given.id, _row.news == given.news).correlate(None)
    free = same.with_for_update(of=delegations, key_share=True, skip_locked=True)
    return Prepared(delegations.update().where(_row.id.in_(free)).values(due_at=sa.null()).returning(_row.id), Id)


def _take_due() -> Prepared[Due]:
    due = sa.select(_row.id).where(_row.due_at <= sa.func.now()).order_by(_row.due_at).limit(sa.bindparam("limit"))
    taken = delegations.update().where(_row.id.in_(due.with_for_update(skip_locked=True).correlate(None)))
    taken = taken.where(sessions.c.id == _row.session_id).values(due_at=later("hold"))
    return Prepared(taken.returning(_row.parent_id, sessions.c.app_id, sessions.c.tenant_key), Due)


_REPORTS, _ACTED_ON, _TAKE_DUE = _reports(), _acted_on(), _take_due()


def with_news(condition: Any, due_at: Any) -> sa.Update:
    return delegations.update().where(condition).values(news=_row.news + 1, due_at=due_at)


def reports(db: Database, parent_id: str, after: str) -> list[Report]:
    """A page of those that are due, in the order of their calls."""
    return db.all(_REPORTS, parent_id=parent_id, after=after)


def acted_on(db: Database, seen: list[Report]) -> None:
    """They stay due if there has been more news."""
    db.all(_ACTED_ON, seen=dumps([{"id": one.id, "news": one.news} for one in seen]))


def record_start(db: Database, seen: Delegation, child: Turn) -> None:
    """In the transaction that admits the child. The parent's ending or erasure then either forbids it or finds it."""
    parent_session = sa.select(sessions.c.id).where(sessions.c.id == seen.session_id)
    db.execute(parent_session.with_for_update(read=True, key_share=True))
    unstarted = delegations.update().filter_by(id=seen.id, news=seen.news, child_id=None)
    if not db.execute(unstarted.values(child_id=child.id, child_session_id=child.session_id)):
        raise Overtaken


def take_due(db: Database, limit: int, hold: timedelta) -> list[Due]:
    """Those that need a wake-up, which then are not due again for a while."""
    return db.all(_TAKE_DUE, limit=limit, hold=hold)


def child_sessions(session_ids: list[str]) -> sa.Select[Any]:
    return sa.select(_row.child_session_id).where(_row.session_id.in_(session_ids))


def children(parent_id: str) -> sa.Select[Any]:
    return sa.select(_row.child_id).where(_row.parent_id == parent_id)


def report_erasure(db: Database, child_session_ids: list[str]) -> None:
    db.execute(with_news(_row.child_session_id.in_(child_session_ids), NOW))
