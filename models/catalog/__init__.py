"""Providers, their models, and what those can do and cost."""

from models.catalog.entries import (
    Model,
    cataloged,
    find,
    mixes_temperature_with_reasoning,
    tool_choices_with_reasoning,
)
from models.catalog.providers import Provider, installed

__all__ = [
    "Model",
    "Provider",
    "cataloged",
    "find",
    "installed",
    "mixes_temperature_with_reasoning",
    "tool_choices_with_reasoning",
]
