"""The Responses API, which OpenAI and xAI both speak. Nothing is stored on their side."""

from tasks.providers.responses.reading import read
from tasks.providers.responses.writing import request

__all__ = ["read", "request"]
