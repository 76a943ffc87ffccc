"""Gives the code in this process other settings."""

import os
from contextlib import contextmanager
from unittest import mock

from models import catalog
from models.access import crypto
from models.settings import provider_settings, settings

# Settings that a developer's shell may hold, and that no test may inherit.
AMBIENT = ("TURNKEEP_", "ANTHROPIC_", "OPENAI_", "GEMINI_", "XAI_", "OTEL_", "DATABASE_URL", "REDIS_URL")
READ_ONCE = (
    settings,
    provider_settings,
    catalog.installed,
    catalog.cataloged,
    catalog.entries._find,
    crypto._keys,
    crypto._cipher,
)


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(AMBIENT)}


@contextmanager
def only_settings(variables):
    try:
        with mock.patch.dict(os.environ, clean_environment() | variables, clear=True):
            _forget()
            yield
    finally:
        _forget()


def _forget():
    for read in READ_ONCE:
        read.cache_clear()
