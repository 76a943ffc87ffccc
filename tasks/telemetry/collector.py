"""Python's cycle collector stalls every stream of a process while it runs."""

import gc


def tune_collector() -> None:
    """Call once everything is imported. Collections then skip what start-up made, and are rarer."""
    gc.freeze()
    gc.set_threshold(10_000)
