"""Logging: lines for people on a terminal, JSON anywhere else."""

import logging
import sys
from typing import Any

import msgspec
import structlog

# These can log URLs, headers or bodies, which may hold secrets and prompts.
SILENCED = (
    *("anthropic", "openai", "httpx2", "httpcore2", "mcp", "client", "sqlalchemy", "models.storage.pool"),
    *("boto3", "botocore", "google", "azure", "msal", "urllib3"),
)
QUIET = ("celery", "kombu", "alembic", "asyncio", "PIL", "redis", "flower", "tornado")


def _as_json(_: object, __: str, event: Any) -> str:
    return msgspec.json.encode(event, enc_hook=str).decode()


def configure(level: str) -> None:
    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    for_people = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    renderer: Any = for_people if sys.stderr.isatty() else _as_json
    level = level.upper()
    structlog.configure(
        processors=[*shared, renderer],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[libraries], level=level, force=True)
    logging.captureWarnings(True)
    for name in SILENCED + QUIET:
        logging.getLogger(name).setLevel(logging.CRITICAL if name in SILENCED else logging.WARNING)
