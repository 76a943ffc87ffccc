"""The limits that a child process puts on itself."""

import os
import resource
from contextlib import suppress

LIMITS = {resource.RLIMIT_AS: 512 << 20, resource.RLIMIT_CPU: 3, resource.RLIMIT_CORE: 0}


def confine() -> None:
    os.nice(10)  # the worker's streams come first
    for kind, limit in LIMITS.items():
        with suppress(ValueError):  # the operator's own limit is lower
            resource.setrlimit(kind, (limit, limit))
