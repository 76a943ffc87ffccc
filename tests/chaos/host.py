"""Calls the API as a careful host does: an unknown outcome is retried on the next process, and streams resume."""

import asyncio
from contextlib import suppress
from itertools import cycle

import aiohttp
import orjson

RETRY_PAUSE_SECONDS = 0.2


class Surprise(Exception):
    """A reply that no fault excuses."""


class Host:
    def __init__(self, http, urls):
        """`urls` has the address of each API process, by its name."""
        self.http, self._servers = http, cycle(urls.items())
        self.unknown_outcomes, self.server_errors, self._streams = 0, [], set()
        self.answered = set()  # the processes that have served a request

    async def call(self, method, path, body=None, *, may_refuse=(), **query):
        """Returns the reply's body, or None if it is an error whose code is in `may_refuse`."""
        while True:
            with suppress(aiohttp.ClientError):
                async with await self._open(method, path, may_refuse, json=body, params=query) as reply:
                    return orjson.loads(await reply.read() or b"null") if reply.ok else None
            self.unknown_outcomes += 1
            await asyncio.sleep(RETRY_PAUSE_SECONDS)

    async def pages(self, path, token="cursor", **query):
        while True:
            yield (page := await self.call("GET", path, **query))
            if not page["has_more"]:
                return
            query[token] = page[f"next_{token}"]

    async def follow(self, path, stream, on_frame, hangs_up_at_frames):
        """Gives `on_frame` each frame and its number, until the server says that there will be no more."""
        resume, number = {}, 0
        while True:
            with suppress(aiohttp.ClientError):
                async with await self._open("GET", path, headers=resume) as reply:
                    stream.connections += 1
                    async for cursor, frame in self._frames(reply):
                        if frame["type"] == "stream.end" and frame["reason"] == "terminal":
                            return
                        resume, number = {"Last-Event-ID": cursor} if cursor else resume, number + 1
                        await on_frame(frame, number)
                        if number in hangs_up_at_frames:
                            break
            await asyncio.sleep(RETRY_PAUSE_SECONDS)

    def drop_streams(self):
        for reply in list(self._streams):
            reply.close()

    async def _open(self, method, path, may_refuse=(), **options):
        """Raises ClientError for a 5xx, as for a dropped connection: either leaves the outcome unknown."""
        name, url = next(self._servers)
        reply = await self.http.request(method, url + path, **options)
        if reply.ok:
            self.answered.add(name)
        elif reply.status >= 500:
            if reply.status != 503:  # a violation, but retried so that it does not cause others
                self.server_errors.append(f"{method} {path} answered {reply.status}")
            reply.raise_for_status()
        else:
            error = await reply.text()
            if not any(f'"{code}"' in error for code in may_refuse):
                raise Surprise(f"{method} {path} answered {reply.status}: {error}")
        return reply

    async def _frames(self, reply):
        self._streams.add(reply)
        try:
            rest = b""
            async for chunk in reply.content.iter_any():
                *blocks, rest = (rest + chunk).split(b"\n\n")
                for block in blocks:
                    fields = dict(line.split(": ", 1) for line in block.decode().split("\n"))
                    if "data" in fields:
                        yield fields.get("id"), orjson.loads(fields["data"])
        finally:
            self._streams.discard(reply)
