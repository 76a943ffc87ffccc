"""/healthz, /readyz and /metrics."""

import hmac
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace

from flask import Blueprint, Response, abort
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from app import auth
from app.hub import hub
from app.replies import json_reply
from models import backlog, schema
from models.errors import Refusal, Unavailable
from models.keys import key_digest
from models.settings import settings
from tasks import bus, metrics, presence

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def healthz() -> Response:
    return json_reply({"status": "ok"})


@blueprint.get("/readyz")
def readyz() -> Response:
    """Ready without Redis, since turns are still admitted and streams still end."""
    schema.require_current()
    if hub().is_closing:
        raise Refusal("unavailable", "This process is shutting down.")
    return json_reply({"status": "ok", "redis": "ok" if hub().is_linked else "unreachable"})


@blueprint.get("/metrics")
def prometheus() -> Response:
    if not (token := settings().metrics_token):
        abort(404)
    if not hmac.compare_digest(auth.presented_digest(), key_digest(token.get_secret_value())):
        raise Refusal("unauthenticated", "Send TURNKEEP_METRICS_TOKEN as `Authorization: Bearer <token>`.")
    return Response(generate_latest(SimpleNamespace(collect=_collect)), content_type=CONTENT_TYPE_LATEST)


def _gauge(name: str, help: str, label: str, **values: float) -> Metric:
    family = GaugeMetricFamily(f"turnkeep_{name}", help, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family


def _collect() -> Iterator[Metric]:
    """Half of the figures are still worth having when one server is down."""
    reached = {"postgres": 0, "redis": 0}
    with suppress(Unavailable):
        work = backlog.backlog()
        yield _gauge(
            "live_turns",
            "Turns that have not ended.",
            "status",
            queued=work.queued,
            running=work.running,
            waiting=work.waiting,
        )
        yield GaugeMetricFamily(
            "turnkeep_oldest_queued_seconds", "The longest present wait.", work.oldest_queued_seconds
        )
        yield _gauge(
            "deliveries", "Undelivered calls.", "state", pending=work.pending_deliveries, failed=work.failed_deliveries
        )
        reached["postgres"] = 1
    with suppress(*bus.REDIS_ERRORS):
        metrics.send()
        alive = [process for process in presence.processes() if process.is_alive]
        roles = {role: sum(process.role == role for process in alive) for role in ("api", "worker", "beat")}
        yield _gauge("processes", "Processes heard from lately.", "role", **roles)
        yield GaugeMetricFamily("turnkeep_open_streams", "Open streams.", sum(p.load for p in alive if p.role == "api"))
        yield from metrics.families()
        reached["redis"] = 1
    yield _gauge("reachable", "Whether this API process reaches the server.", "server", **reached)
