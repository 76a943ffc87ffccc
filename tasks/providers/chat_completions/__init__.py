"""Chat Completions, as llama.cpp, Ollama, vLLM and many hosts speak it."""

from tasks.providers.chat_completions.reading import read
from tasks.providers.chat_completions.writing import request

__all__ = ["read", "request"]
