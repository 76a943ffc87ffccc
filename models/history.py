"""What a worker reads and stores beside the transcript: summaries and discovered tools."""

import sqlalchemy as sa

from models import catalog, db, prices, usage
from models.blocks import InputBlock
from models.change import Change
from models.records import Discovery, Session, Summary
from models.reply import Charge
from models.tables import compactions, discoveries
from models.tools import McpTool

_newest_first = sa.select(compactions).order_by(compactions.c.through_sequence.desc())
_SUMMARY = db.Prepared(_newest_first.filter_by(session_id=db.text("id")).limit(1), Summary)
_DISCOVERY = db.Prepared(sa.select(discoveries).filter_by(invocation_id=db.text("id")), Discovery)


def summary(session: Session) -> Summary | None:
    return _SUMMARY.first(id=session.id) if session.compaction else None


def charge_for_summary(change: Change, charge: Charge) -> None:
    """It counts for the Session and the day, and not for the turn."""
    session = change.session
    assert session.compaction
    spent = prices.priced(charge.usage, catalog.find(change.turn.provider, session.compaction.model.id).prices)
    change.record_model_call(charge.served_model, spent, counts_turn=False)
    session.usage = usage.total(session.usage, spent)


def record_summary(change: Change, through_sequence: int, content: list[InputBlock]) -> None:
    session = change.session
    change.rows.append(Summary(session.id, through_sequence, content))
    session.accepted_sequence = max(session.accepted_sequence, through_sequence)
    session.epoch += 1


def discovered_tools(invocation_id: str) -> list[McpTool] | None:
    return found.tools if (found := _DISCOVERY.first(id=invocation_id)) else None


def record_discovery(change: Change, tools: list[McpTool], sessions: str | None) -> None:
    change.turn.progress.mcp_sessions = sessions
    change.rows.append(Discovery(change.turn.id, change.session.id, tools))
