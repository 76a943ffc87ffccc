"""Importing, which is most of what a process costs to start, and most of its memory."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

OBJECTS_A_COLLECTION = 10_000  # rarer than Python's own, since a collection stalls every stream of a process


@contextmanager
def for_good() -> Iterator[None]:
    """What is made inside lasts as long as the process, so the cycle collector need not look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(OBJECTS_A_COLLECTION)
        gc.enable()


@cache
def when_needed(module: str) -> Any:
    """For what is large, and unused in many installations. The first to need it stalls its process for a moment."""
    with for_good():
        return import_module(module)
