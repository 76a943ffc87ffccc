"""Work whose cost we cannot bound, done in a process of its own that limits its time and memory."""

import json
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from models.sockets import has_hung_up


class Exhausted(Exception):
    """The child ended with no answer."""


def command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def ask(arguments: list[str], question: bytes) -> Any:
    """The JSON that the child prints. Raises OSError if it cannot start."""
    try:
        with started(arguments) as connection, connection.makefile("rb") as output:
            connection.sendall(question)
            connection.shutdown(socket.SHUT_WR)
            return json.load(output)
    except (ConnectionError, json.JSONDecodeError):
        raise Exhausted from None


class Lasting:
    """A child that answers a line with a line, for as long as it lives. It starts when it is asked."""

    def __init__(self, arguments: list[str]) -> None:
        self._arguments, self._running = arguments, ExitStack()
        self._connection: socket.socket | None = None

    def ask(self, question: bytes) -> Any:
        """Raises OSError if it cannot start."""
        if not self._connection or has_hung_up(self._connection):
            self.close()
            self._connection = self._running.enter_context(started(self._arguments))
        with ExitStack() as unless_answered, suppress(ConnectionError, json.JSONDecodeError):
            unless_answered.callback(self.close)
            self._connection.sendall(question + b"\n")
            with self._connection.makefile("rb") as output:
                answer = json.loads(output.readline())
            unless_answered.pop_all()
            return answer
        raise Exhausted

    def close(self) -> None:
        self._connection = None
        self._running.close()


@contextmanager
def started(arguments: list[str]) -> Iterator[socket.socket]:
    """Not `subprocess`: gevent's forks, and the tracer's fork hook then lets other turns run on in the child."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            os.set_blocking(theirs.fileno(), True)  # under gevent it is not, and the child would read half its input
            streams = [
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),  # a traceback could put content in the log
            ]
            environment = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))}
            # A signal that drains the worker may go to its whole group, and must not end the call.
            pid = os.posix_spawn(
                arguments[0], arguments, environment, file_actions=streams, setsigmask=[signal.SIGINT, signal.SIGTERM]
            )
        try:
            yield ours
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
