"""What a commit means to an operator: its log lines and its metrics."""

import structlog

from models import catalog
from models.change import Change
from models.records import ModelCall, Turn
from models.tables import TOKEN_COUNTS
from tasks import metrics

log = structlog.get_logger()


def committed(change: Change) -> None:
    before, after = change.before.turn, change.loaded_turn
    if before and after and before.status != after.status:
        _moved(change, before, after)
    if turn := change.admitted_turn:
        metrics.admissions.add()
        log.info("turn admitted", invocation_id=turn.id, session_id=turn.session_id)
    for call in change.written(ModelCall):
        # Callers choose model IDs, and a label must not grow without bound.
        names = (name for name in (call.model, change.turn.model) if (call.provider, name) in catalog.entries())
        model = next(names, "other")
        metrics.cost.add(call.provider, model, amount=float(call.estimated_cost))
        for kind in TOKEN_COUNTS:
            if count := getattr(call, kind):
                metrics.tokens.add(call.provider, model, kind.removesuffix("_tokens"), amount=count)


def _moved(change: Change, before: Turn, after: Turn) -> None:
    ids = {"invocation_id": after.id, "session_id": after.session_id}
    if after.attempt > before.attempt:
        metrics.queue_wait.observe((change.now - before.progress.since).total_seconds())
    if after.progress.stalls > before.progress.stalls:
        metrics.recoveries.add()
        log.warning("a turn's lease expired", **ids)
    if not after.is_live:
        reason = after.error.code if after.error else after.stop_reason or "cancelled"
        metrics.endings.add(after.status, reason)
        log.info("turn ended", **ids, status=after.status, reason=reason)
