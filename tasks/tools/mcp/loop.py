"""The event loop for the MCP SDK, which is async. Under gevent, a process can run only one."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal
from gevent.lock import Semaphore

from tasks.egress.client import Egress

T = TypeVar("T")


class Mcp:
    """What all of a process's MCP sessions share. The loop begins with the first, since many processes have none."""

    def __init__(self, egress: Egress) -> None:
        self.egress = egress
        self._portal: BlockingPortal | None = None
        self._running, self._starting = ExitStack(), Semaphore()

    def start(self) -> None:
        pass

    def stop(self) -> None:
        if self._portal:
            self._portal.call(self._portal.stop, True)
        self._running.close()

    def begin(self, work: Callable[[], Awaitable[T]]) -> Future[T]:
        with self._starting:
            self._portal = self._portal or self._running.enter_context(start_blocking_portal())
        return self._portal.start_task_soon(work)
