"""What a worker stores beside the transcript: summaries, the tools of MCP servers, and tries."""

from models.catalog.prices import priced
from models.domain import usage
from models.domain.blocks import InputBlock
from models.domain.reply import Charge
from models.domain.sessions import Summary
from models.domain.tools import McpTool
from models.domain.tries import ProviderFault, Recipe, Record, Try
from models.domain.turns import Discovery
from models.rules import ledger
from models.rules.change import TurnChange

WORKER_LOST = ProviderFault(None, "worker_lost", "The worker stopped, most likely during this call.", None)


def charge_for_summary(change: TurnChange, model_id: str, charge: Charge) -> None:
    """It counts for the Session and the day, and not for the turn."""
    session = change.session
    spent = priced(charge.usage, change.whole.prices_of(change.turn.route.provider, model_id))
    change.record_model_call(charge.served_model, spent, counts_turn=False)
    session.usage = usage.total(session.usage, spent)


def record_summary(change: TurnChange, through_sequence: int, content: list[InputBlock]) -> None:
    session = change.session
    change.whole.rows.append(Summary(session.id, through_sequence, content))
    session.accepted_sequence = max(session.accepted_sequence, through_sequence)
    session.epoch += 1


def record_lost_try(change: TurnChange, prompt_tokens: int) -> None:
    """The call that a lost worker was most likely making, and that may have been paid for."""
    turn, route = change.turn, change.turn.route
    record = Record(
        attempt=turn.attempt,
        iteration=turn.progress.iteration + 1,
        provider=route.provider,
        model=route.model,
        outcome="cut_off",
        error=WORKER_LOST,
        recipe=Recipe(change.session.sequence, route=turn.progress.route),
    )
    change.whole.rows.append(Try(turn.session_id, turn.id, turn.updated_at, record))
    guess = Charge(route.model, usage.Usage(prompt_tokens, 0))
    change.whole.rows.append(
        ledger.entry(ledger.entry_id(turn), turn, "turn", guess, change.prices, change.now, estimated=True)
    )


def record_discovery(change: TurnChange, tools: list[McpTool], sessions: str | None) -> None:
    change.turn.progress.mcp_sessions = sessions
    change.whole.rows.append(Discovery(change.turn.id, change.session.id, tools))
