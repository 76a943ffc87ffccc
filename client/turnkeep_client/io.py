"""All that differs between the two clients. The logic above is written once, as coroutines that wait only here."""

import time
from collections.abc import AsyncGenerator

import anyio
import httpx2

from turnkeep_client.concurrency import Tasks, Threads

# Every followed turn holds a connection. Under a cap, enough of them would leave none for their own tool results.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
# A stream's keep-alives come every 15 s, so a silent minute is a dead connection.
_TIMEOUT = httpx2.Timeout(60, connect=5)


class AsyncIO(Tasks):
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

    async def lines(self, response: httpx2.Response) -> AsyncGenerator[str, None]:
        try:
            async for line in response.aiter_lines():
                yield line
        finally:
            await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)


class BlockingIO(Threads):
    """Blocks instead of suspending, so the coroutines above it need no event loop."""

    def __init__(self, http: httpx2.Client | None) -> None:
        super().__init__()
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

    async def lines(self, response: httpx2.Response) -> AsyncGenerator[str, None]:
        try:
            for line in response.iter_lines():
                yield line
        finally:
            response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
