"""Celery carries wake-ups, never state: losing, repeating or delaying one changes only latency."""

from urllib.parse import urlsplit

from redis.connection import parse_url

from models.settings import settings
from tasks.bus.wake_ups import QUEUES, REAP, SWEEP

_url = urlsplit(settings().redis_url)
_options = parse_url(settings().redis_url)
_tls = {"ssl_cert_reqs": "required"} | {name: value for name, value in _options.items() if name.startswith("ssl_")}

# Without the query, which Celery would take for options of its own.
broker_url = _url._replace(path=f"/{_options.get('db', 0)}", query="").geturl()
broker_use_ssl = _tls if _url.scheme == "rediss" else None
broker_channel_error_retry = True  # such as a replica's refusal during a failover, or a full Redis's
broker_connection_retry_on_startup = True
broker_connection_max_retries = None
broker_transport_options = {
    "ack_emulation": False,  # Postgres remembers unfinished work, so Redis need not
    "priority_steps": [0],
    "socket_connect_timeout": 2,
    "socket_timeout": 10,
    "socket_keepalive": True,
}

task_ignore_result = True
result_backend_thread_safe = True  # or Celery builds a new, unused backend for every greenlet
task_queues: dict[str, dict[str, str]] = {queue: {} for queue in QUEUES.values()}
task_default_queue = QUEUES[REAP]

# Tasks queue for their share inside the worker (tasks/worker/slots.py), so the pool never fills and blocks upkeep.
worker_concurrency = 100_000
worker_prefetch_multiplier = 0
worker_disable_rate_limits = True

beat_scheduler = "tasks.worker.scheduler:Scheduler"
beat_schedule = {
    "reap": {"task": REAP, "schedule": min(1, settings().lease_seconds / 6)},
    "sweep": {"task": SWEEP, "schedule": 60},
}
