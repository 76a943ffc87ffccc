"""Reads each page in a process of its own, so that none can hold the worker or fill its memory."""

import json
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tasks.tools.pages import Page, Unreadable

COMMAND = [sys.executable, "-P", "-m", "tasks.tools.pages"]


def read(page: Page) -> str:
    head = json.dumps({"url": page.url, "content_type": page.content_type, "is_partial": page.is_partial})
    try:
        with _child() as connection, connection.makefile("rb") as output:
            connection.sendall(head.encode() + b"\n" + page.body)
            connection.shutdown(socket.SHUT_WR)
            answer = json.load(output)
    except (ConnectionError, json.JSONDecodeError):
        raise Unreadable("The page could not be read within the memory and time that a page may take.") from None
    except OSError:
        raise Unreadable("The worker could not start a process to read the page.") from None
    if "error" in answer:
        raise Unreadable(answer["error"])
    return answer["text"]


@contextmanager
def _child() -> Iterator[socket.socket]:
    """Not `subprocess`: gevent's forks, and the tracer's fork hook then lets other turns run on in the child."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            os.set_blocking(theirs.fileno(), True)  # under gevent it is not, and the child would read half a page
            streams = [
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),  # a traceback could put content in the log
            ]
            environment = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))}
            # A signal that drains the worker may go to its whole group, and must not end the call.
            pid = os.posix_spawn(
                COMMAND[0], COMMAND, environment, file_actions=streams, setsigmask=[signal.SIGINT, signal.SIGTERM]
            )
        try:
            yield ours
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
