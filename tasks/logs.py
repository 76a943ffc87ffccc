"""Logging: lines for people on a terminal, JSON anywhere else."""

import logging
import sys
from typing import Any

import structlog

from models.settings import settings

# These can log URLs, headers or bodies, which may hold secrets and prompts.
SILENCED = ("anthropic", "openai", "httpx2", "httpcore2", "urllib3", "mcp", "client")
QUIET = ("celery", "kombu", "alembic", "asyncio", "PIL")


def configure() -> None:
    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer: Any = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    level = settings().log_level.upper()
    logging.basicConfig(handlers=[handler], level=level, force=True)
    for name in SILENCED + QUIET:
        logging.getLogger(name).setLevel(logging.CRITICAL if name in SILENCED else logging.WARNING)
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
    )
