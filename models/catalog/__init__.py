"""Providers, their models, and what those can do and cost."""

from models.catalog.entries import (
    HOSTED,
    Model,
    cataloged,
    find,
    installed,
    mixes_temperature_with_reasoning,
    tool_choices_with_reasoning,
)

__all__ = [
    "HOSTED",
    "Model",
    "cataloged",
    "find",
    "installed",
    "mixes_temperature_with_reasoning",
    "tool_choices_with_reasoning",
]
