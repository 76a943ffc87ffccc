"""What a worker reads and stores beside the transcript: summaries and discovered tools."""

import sqlalchemy as sa

from models import catalog, db, prices, usage
from models.change import Change
from models.codec import Json
from models.decide import Reply
from models.records import Discovery, Session, Summary
from models.tables import discoveries, summaries

_SUMMARY = db.Prepared(sa.select(summaries).filter_by(session_id=db.text("id")), Summary)
_DISCOVERY = db.Prepared(sa.select(discoveries).filter_by(invocation_id=db.text("id")), Discovery)


def summary(session: Session) -> Summary | None:
    return _SUMMARY.first(id=session.id) if session.compaction else None


def record_summary(change: Change, reply: Reply, model_id: str, content: list[Json]) -> None:
    """The summary stands for everything before the present turn. One that came out empty only costs."""
    session, turn = change.session, change.turn
    spent = prices.priced(reply.usage, catalog.find(turn.provider, model_id).prices)
    change.record_model_call(reply.served_model, spent, counts_turn=False)
    session.usage = usage.total(session.usage, spent)
    if content:
        change.rows.append(Summary(session.id, turn.first_sequence - 1, content))
        session.epoch += 1


def discovered_tools(invocation_id: str) -> list[Json] | None:
    return found.tools if (found := _DISCOVERY.first(id=invocation_id)) else None


def record_discovery(change: Change, tools: list[Json]) -> None:
    change.rows.append(Discovery(change.turn.id, change.session.id, tools))
