"""The child process: limits itself, reads one page from its input, and answers in JSON."""

import json
import os
import resource
import sys
from contextlib import suppress

from tasks.tools.pages import Page, Unreadable
from tasks.tools.pages.text import read

LIMITS = {resource.RLIMIT_AS: 512 << 20, resource.RLIMIT_CPU: 3, resource.RLIMIT_CORE: 0}


def main() -> None:
    os.nice(10)  # the worker's streams come first
    for kind, limit in LIMITS.items():
        with suppress(ValueError):  # the operator's own limit is lower
            resource.setrlimit(kind, (limit, limit))
    page = Page(**json.loads(sys.stdin.buffer.readline()), body=sys.stdin.buffer.read())
    try:
        json.dump({"text": read(page)}, sys.stdout)
    except Unreadable as error:
        json.dump({"error": str(error)}, sys.stdout)


if __name__ == "__main__":
    main()
