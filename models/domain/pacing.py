"""Long work shares its process: one greenlet that never waits holds up every other."""

import time

import gevent

SLICE_SECONDS = 0.01


class _Stretch:
    """The time that one greenlet has run without the event loop turning."""

    runner, began_at = (0, 0), 0.0


def pause() -> None:
    """Lets the rest of the process run. A sleep of zero would not: gevent runs fifty of those before it polls."""
    gevent.sleep(0.001)


def breathe() -> None:
    """Call between small steps. Pauses once they add up to a slice, so that short work never waits."""
    runner, now = (id(gevent.getcurrent()), gevent.get_hub().loop.iteration), time.monotonic()
    if runner != _Stretch.runner:
        _Stretch.runner, _Stretch.began_at = runner, now
    elif now - _Stretch.began_at > SLICE_SECONDS:
        pause()
