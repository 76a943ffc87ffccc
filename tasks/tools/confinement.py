"""The limits that a child process puts on itself."""

import os
import resource
import signal
from contextlib import suppress

LIMITS = {resource.RLIMIT_AS: 512 << 20, resource.RLIMIT_CORE: 0}
CPU_SECONDS = 3


def confine() -> None:
    os.nice(10)  # the worker's streams come first
    for kind, limit in LIMITS.items():
        with suppress(ValueError):  # the operator's own limit is lower
            resource.setrlimit(kind, (limit, limit))
    renew_time()


def renew_time() -> None:
    """The timer's signal has no handler, so it ends the process whatever that is doing."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
