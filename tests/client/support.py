"""Lets one test body drive either client, and watch or disturb what it sends."""

import inspect
import time
from dataclasses import dataclass

import httpx2
from turnkeep_client import AsyncTurn
from turnkeep_client.paging import AsyncListing

MODEL = "anthropic/claude-sonnet-5"


def calls(name, **input):
    """A step in which the model calls one tool."""
    return {"tools": [{"name": name, "input": input}]}


def submits(**output):
    return calls("nvoken_submit_output", **output)


def lookup(id: str) -> str:
    """Look up an order."""
    return f"{id} has shipped"


def tool_results(ended):
    return [block for message in ended.messages if message.role == "tool" for block in message.content]


class Awaited:
    """An async object behind blocking calls, which run on a real event loop in another thread."""

    def __init__(self, target, portal):
        self._target, self._portal = target, portal

    def __getattr__(self, name):
        member = getattr(self._target, name)
        return (lambda *args, **options: self._settle(member(*args, **options))) if callable(member) else member

    def __iter__(self):
        return self._settle(aiter(self._target))

    def _settle(self, value):
        if inspect.isawaitable(value):
            value = self._portal.call(lambda: value)
        if inspect.isasyncgen(value):
            return self._drain(value)
        return Awaited(value, self._portal) if isinstance(value, AsyncTurn | AsyncListing) else value

    def _drain(self, items):
        end = object()
        while (item := self._portal.call(anext, items, end)) is not end:
            yield item


@dataclass
class Reply:
    request: httpx2.Request
    status: int
    at: float


class Wire:
    """Each of `faults` meets one reply of the real server: it may change the reply, or raise in its place."""

    def __init__(self):
        self.replies, self.faults = [], []

    @property
    def requests(self):
        return [reply.request for reply in self.replies]

    @property
    def resumed_streams(self):
        """A reconnect that is refused, as when Postgres is slow to let a new API in, resumes nothing."""
        return sum(reply.status == 200 and "cursor" in reply.request.url.params for reply in self.replies)

    def client(self):
        return httpx2.Client(event_hooks={"response": [self._meet]}, timeout=30, trust_env=False)

    def async_client(self):
        async def meet(response):
            self._meet(response)

        return httpx2.AsyncClient(event_hooks={"response": [meet]}, timeout=30, trust_env=False)

    def _meet(self, response):
        self.replies.append(Reply(response.request, response.status_code, time.monotonic()))
        if self.faults and (fault := self.faults.pop(0)):
            fault(response)


def lost(_):
    raise httpx2.ReadError("lost on the way back")


def replaced(status, **headers):
    def replace(response):
        response.status_code = status
        response.headers.update({name.replace("_", "-"): value for name, value in headers.items()})

    return replace


class DroppedAfterAPreview(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, response):
        self._real, response.stream = response.stream, self

    def __iter__(self):
        for chunk in self._real:
            yield chunk
            self._check(chunk)

    async def __aiter__(self):
        async for chunk in self._real:
            yield chunk
            self._check(chunk)

    def _check(self, chunk):
        if b"output_text.delta" in chunk:
            raise httpx2.ReadError("dropped")

    def close(self):
        self._real.close()

    async def aclose(self):
        await self._real.aclose()
