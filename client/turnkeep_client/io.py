"""All that differs between the two clients. The logic above is written once, as coroutines that wait only here."""

import inspect
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any

import anyio
import httpx2

# Every followed turn holds a connection. Under a cap, enough of them would leave none for their own tool results.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
# A stream's keep-alives come every 15 s, so a silent minute is a dead connection.
_TIMEOUT = httpx2.Timeout(60, connect=5)


class AsyncIO:
    def __init__(self, http: httpx2.AsyncClient | None) -> None:
        self.http = http or httpx2.AsyncClient(limits=_LIMITS, timeout=_TIMEOUT)

    async def open(self, request: httpx2.Request) -> httpx2.Response:
        return await self.http.send(request, stream=True)

    async def read(self, response: httpx2.Response) -> None:
        await response.aread()

    async def events(self, response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        try:
            async for event in httpx2.EventSource(response, max_event_size=None):
                yield event
        finally:
            await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def call(self, function: Callable[[], Any]) -> Any:
        """A plain function runs in a thread, where it cannot stall the event loop."""
        value = function() if inspect.iscoroutinefunction(function) else await anyio.to_thread.run_sync(function)
        return await value if inspect.isawaitable(value) else value


class BlockingIO:
    """Blocks instead of suspending, so the coroutines above it need no event loop."""

    def __init__(self, http: httpx2.Client | None) -> None:
        self.http = http or httpx2.Client(limits=_LIMITS, timeout=_TIMEOUT)

    async def open(self, request: httpx2.Request) -> httpx2.Response:
        return self.http.send(request, stream=True)

    async def read(self, response: httpx2.Response) -> None:
        response.read()

    async def events(self, response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        try:
            for event in httpx2.EventSource(response, max_event_size=None):
                yield event
        finally:
            response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def call(self, function: Callable[[], Any]) -> Any:
        value = function()
        return anyio.run(lambda: value) if inspect.isawaitable(value) else value
