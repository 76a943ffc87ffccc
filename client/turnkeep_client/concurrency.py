"""Doing several things at once: with tasks for the async client, and with threads for the blocking one."""

import inspect
import signal
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import copy_context
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup
from anyio.from_thread import BlockingPortalProvider

T = TypeVar("T")
Job = Callable[[], Coroutine[Any, Any, None]]

MOST_THREADS = 1000


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs logic whose every wait blocks. Nothing under it suspends, so its first step is its last."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise RuntimeError("The blocking client waited on something other than its BlockingIO.")


def _may_take_sigterm() -> bool:
    """A server that has its own handler keeps it."""
    return threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@asynccontextmanager
async def _task_group() -> AsyncIterator[TaskGroup]:
    """Raises the first error as itself."""
    try:
        async with anyio.create_task_group() as group:
            yield group
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


class TaskJobs:
    def __init__(self, group: TaskGroup) -> None:
        self._group, self._running, self._one_ended = group, 0, anyio.Event()

    def start(self, job: Job, *, must_finish: bool = False) -> None:
        self._running += 1
        self._group.start_soon(self._run, job, must_finish)

    async def room_below(self, most: int) -> int:
        while self._running >= most:
            self._one_ended = anyio.Event()
            await self._one_ended.wait()
        return most - self._running

    async def _run(self, job: Job, must_finish: bool) -> None:
        with anyio.CancelScope(shield=must_finish):
            await job()
        self._running -= 1
        self._one_ended.set()


class Tasks:
    async def call(self, function: Callable[[], Any]) -> Any:
        """A plain function runs in a thread, where it cannot stall the event loop."""
        value = function() if inspect.iscoroutinefunction(function) else await anyio.to_thread.run_sync(function)
        return await value if inspect.isawaitable(value) else value

    @asynccontextmanager
    async def side_by_side(self) -> AsyncIterator[TaskJobs]:
        """Ends when its jobs have."""
        async with _task_group() as group:
            yield TaskJobs(group)

    @asynccontextmanager
    async def repeating(self, job: Job, seconds: float) -> AsyncIterator[None]:
        async def repeat() -> None:
            while True:
                await anyio.sleep(seconds)
                await job()

        async with _task_group() as group:
            group.start_soon(repeat)
            yield
            group.cancel_scope.cancel()

    async def until_sigterm(self, job: Job) -> None:
        async def watch() -> None:
            with anyio.open_signal_receiver(signal.SIGTERM) as signals:
                await anext(signals)
            group.cancel_scope.cancel()

        async with _task_group() as group:
            if _may_take_sigterm():
                group.start_soon(watch)
            await job()
            group.cancel_scope.cancel()


class ThreadJobs:
    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool, self._running, self._one_ended = pool, 0, threading.Condition()
        self.errors: list[BaseException] = []

    def start(self, job: Job, *, must_finish: bool = True) -> None:
        """A thread always finishes."""
        with self._one_ended:
            self._running += 1
        self._pool.submit(copy_context().run, finish, job()).add_done_callback(self._on_end)

    async def room_below(self, most: int) -> int:
        with self._one_ended:
            self._one_ended.wait_for(lambda: self._running < most)
            return most - self._running

    def _on_end(self, job: Future[None]) -> None:
        with self._one_ended:
            self.errors += filter(None, [job.exception()])
            self._running -= 1
            self._one_ended.notify()


class Terminated(BaseException):
    """As KeyboardInterrupt is to SIGINT."""


def _terminate(*_: object) -> None:
    raise Terminated


class Threads:
    def __init__(self) -> None:
        self._event_loop = BlockingPortalProvider()  # one for the async tools that run at any time

    async def call(self, function: Callable[[], Any]) -> Any:
        if not inspect.isawaitable(value := function()):
            return value
        with self._event_loop as portal:
            return portal.call(lambda: value)

    @asynccontextmanager
    async def side_by_side(self) -> AsyncIterator[ThreadJobs]:
        with self._event_loop, ThreadPoolExecutor(MOST_THREADS, "turnkeep-tool") as pool:
            yield (jobs := ThreadJobs(pool))
        if jobs.errors:
            raise jobs.errors[0]

    @asynccontextmanager
    async def repeating(self, job: Job, seconds: float) -> AsyncIterator[None]:
        def repeat() -> None:
            while not is_over.wait(seconds):
                finish(job())

        is_over = threading.Event()
        threading.Thread(target=repeat, name="turnkeep-lease", daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    async def until_sigterm(self, job: Job) -> None:
        if not _may_take_sigterm():
            return await job()
        signal.signal(signal.SIGTERM, _terminate)
        try:
            with suppress(Terminated):
                await job()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
