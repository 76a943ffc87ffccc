"""The Gemini API's streamGenerateContent."""

from tasks.providers.google.reading import read
from tasks.providers.google.writing import request

__all__ = ["read", "request"]
