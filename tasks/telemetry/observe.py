"""What a commit means to an operator: its log lines and its metrics."""

from datetime import datetime

import structlog

from models import catalog
from models.domain.turns import Turn
from models.domain.usage import TOKEN_COUNTS, ModelCall
from models.rules.change import Change
from tasks.telemetry import metrics

log = structlog.get_logger()


def committed(change: Change) -> None:
    for one in change.turns:
        if not one.before:
            metrics.admissions.add()
            log.info("turn admitted", invocation_id=one.turn.id, session_id=one.turn.session_id)
        elif one.before.status != one.turn.status:
            _moved(one.before, one.turn, change.now)
    for call in change.written(ModelCall):
        _count(call, change.turns[0].turn.route.model)


def _count(call: ModelCall, requested_model: str) -> None:
    # Callers choose model IDs, and a label must not grow without bound.
    names = (name for name in (call.model, requested_model) if (call.provider, name) in catalog.cataloged())
    model = next(names, "other")
    metrics.cost.add(call.provider, model, amount=float(call.estimated_cost))
    for kind in TOKEN_COUNTS:
        if count := getattr(call, kind):
            metrics.tokens.add(call.provider, model, kind.removesuffix("_tokens"), amount=count)


def _moved(before: Turn, after: Turn, now: datetime) -> None:
    ids = {"invocation_id": after.id, "session_id": after.session_id}
    if after.attempt > before.attempt:
        metrics.queue_wait.observe((now - before.progress.since).total_seconds())
    if after.progress.stalls > before.progress.stalls:
        metrics.recoveries.add()
        log.warning("a turn's lease expired", **ids)
    if not after.is_live:
        reason = after.error.code if after.error else after.stop_reason or "cancelled"
        metrics.endings.add(after.status, reason)
        log.info("turn ended", **ids, status=after.status, reason=reason)
