"""What a model call puts in the ledger."""

import hashlib
from datetime import datetime

from models.catalog.prices import Prices, priced
from models.domain.ledger import Entry
from models.domain.reply import Charge
from models.domain.tries import Purpose
from models.domain.turns import Turn


def entry_id(turn: Turn, earlier: int = 0) -> str:
    """Of the call that follows the turn's last checkpoint and so many `earlier` paid ones.

    The reaper and a worker that was only frozen both arrive at it, so they cannot count a call twice.
    """
    return "usge_" + hashlib.sha256(f"{turn.id} {turn.progress.checkpoint} {earlier}".encode()).hexdigest()[:32]


def entry(
    id: str, turn: Turn, purpose: Purpose, charge: Charge, prices: Prices | None, now: datetime, *, estimated: bool
) -> Entry:
    usage = priced(charge.usage, prices)
    return Entry(
        id=id,
        occurred_at=now,
        app_id=turn.app_id,
        tenant_key=turn.tenant_key,
        user_key=turn.speaker,
        agent_key=turn.agent_key,
        session_id=turn.session_id,
        invocation_id=turn.id,
        purpose=purpose,
        credential_source=turn.route.key_source,
        provider=turn.route.provider,
        model=charge.served_model,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_creation_input_tokens=usage.cache_creation_input_tokens,
        cache_read_input_tokens=usage.cache_read_input_tokens,
        reasoning_tokens=usage.reasoning_tokens,
        web_searches=charge.searches,
        estimated_cost_usd=usage.cost + charge.searches * prices.web_search if prices else None,
        estimated=estimated,
    )
