"""Anthropic's Messages API."""

from tasks.providers.anthropic.reading import read
from tasks.providers.anthropic.writing import request

__all__ = ["read", "request"]
