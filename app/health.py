"""/healthz, /readyz and /metrics."""

import hmac
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

from flask import Blueprint, Response, abort
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from app.http.gate import presented_digest
from app.parts import Parts
from models.access.api_keys import key_digest
from models.codec import Json
from models.errors import Refusal, Unavailable
from models.reads import backlog
from models.storage import migrations
from tasks.bus.link import REDIS_ERRORS, Link
from tasks.telemetry import metrics, presence


def create_blueprint(parts: Parts) -> Blueprint:
    blueprint = Blueprint("health", __name__)

    @blueprint.get("/healthz")
    def healthz() -> Json:
        return {"status": "ok"}

    @blueprint.get("/readyz")
    def readyz() -> Json:
        """Ready without Redis, since turns are still admitted and streams still end."""
        migrations.require_current(parts.db)
        parts.db.require_writable()
        if parts.hub.is_closing:
            raise Refusal("unavailable", "This process is shutting down.")
        return {"status": "ok", "redis": "ok" if parts.hub.is_linked else "unreachable"}

    @blueprint.get("/metrics")
    def prometheus() -> Response:
        if not (token := parts.settings.metrics_token):
            abort(404)
        if not hmac.compare_digest(presented_digest(), key_digest(token.get_secret_value())):
            raise Refusal("unauthenticated", "Send TURNKEEP_METRICS_TOKEN as `Authorization: Bearer <token>`.")
        collector = SimpleNamespace(collect=partial(_collect, parts))
        return Response(generate_latest(collector), content_type=CONTENT_TYPE_LATEST)

    return blueprint


def _gauge(name: str, help: str, label: str, **values: float) -> Metric:
    family = GaugeMetricFamily(f"turnkeep_{name}", help, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family


def _collect(parts: Parts) -> Iterator[Metric]:
    """Half of the figures are still worth having when one server is down."""
    reached = {"postgres": 0, "redis": 0}
    with suppress(Unavailable):
        yield from _of_work(backlog.backlog(parts.db))
        reached["postgres"] = 1
    with suppress(*REDIS_ERRORS, Unavailable):
        yield from _of_processes(parts.link)
        reached["redis"] = 1
    yield _gauge("reachable", "Whether this API process reaches the server.", "server", **reached)


def _of_work(work: backlog.Backlog) -> Iterator[Metric]:
    live = {"queued": work.queued, "running": work.running, "waiting": work.waiting}
    yield _gauge("live_turns", "Turns that have not ended.", "status", **live)
    yield GaugeMetricFamily("turnkeep_oldest_queued_seconds", "The longest present wait.", work.oldest_queued_seconds)
    undelivered = {"pending": work.pending_deliveries, "failed": work.failed_deliveries}
    yield _gauge("deliveries", "Undelivered calls.", "state", **undelivered)


def _of_processes(link: Link) -> Iterator[Metric]:
    metrics.send(link)
    alive = [process for process in presence.processes(link) if process.is_alive]
    roles = {role: sum(process.role == role for process in alive) for role in ("api", "worker", "beat")}
    yield _gauge("processes", "Processes heard from lately.", "role", **roles)
    streams = sum(process.load for process in alive if process.role == "api")
    yield GaugeMetricFamily("turnkeep_open_streams", "Open streams.", streams)
    yield from metrics.families(link)
