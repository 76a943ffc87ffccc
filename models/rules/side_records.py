"""What a worker stores beside the transcript: summaries, and the tools of MCP servers."""

from models.catalog.prices import priced
from models.domain import usage
from models.domain.blocks import InputBlock
from models.domain.reply import Charge
from models.domain.sessions import Summary
from models.domain.tools import McpTool
from models.domain.turns import Discovery
from models.rules.change import TurnChange


def charge_for_summary(change: TurnChange, charge: Charge) -> None:
    """It counts for the Session and the day, and not for the turn."""
    session = change.session
    assert session.compaction
    spent = priced(charge.usage, change.whole.prices_of(change.turn.provider, session.compaction.model.id))
    change.record_model_call(charge.served_model, spent, counts_turn=False)
    session.usage = usage.total(session.usage, spent)


def record_summary(change: TurnChange, through_sequence: int, content: list[InputBlock]) -> None:
    session = change.session
    change.whole.rows.append(Summary(session.id, through_sequence, content))
    session.accepted_sequence = max(session.accepted_sequence, through_sequence)
    session.epoch += 1


def record_discovery(change: TurnChange, tools: list[McpTool], sessions: str | None) -> None:
    change.turn.progress.mcp_sessions = sessions
    change.whole.rows.append(Discovery(change.turn.id, change.session.id, tools))
