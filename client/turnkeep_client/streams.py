"""One unbroken sequence of frames, over as many connections as it takes."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import httpx2

from turnkeep_client import retries
from turnkeep_client.frames import KINDS, Delta, Frame, InvocationResult, Resync, TranscriptUpdate
from turnkeep_client.transport import EVENTS, Transport


async def follow(transport: Transport, route: str, cursor: str | None, deltas: bool) -> AsyncGenerator[Frame, None]:
    """A rotation is treated like a drop: if the key was revoked or the Session erased, reconnecting raises."""
    preview: Delta | None = None  # the last that still stands
    while True:
        if preview:  # the next connection starts it over, or has none
            yield _withdrawal(preview, cursor)
            preview = None
        response = await transport.send("GET", route, query={"cursor": cursor, "deltas": deltas}, accept=EVENTS)
        with suppress(httpx2.RequestError):  # the connection dropped
            async with aclosing(transport.io.events(response)) as events:
                async for event in events:
                    cursor = event.id or cursor
                    if event.event == "stream.end" and json.loads(event.data)["reason"] == "terminal":
                        return
                    if kind := KINDS.get(event.event):  # a newer server may send other kinds
                        frame = kind.model_validate(json.loads(event.data) | {"cursor": cursor})
                        if not isinstance(frame, TranscriptUpdate) or frame.messages:
                            preview = frame if isinstance(frame, Delta) else None
                        yield frame
                        if isinstance(frame, InvocationResult):
                            return
        await transport.io.sleep(retries.backoff(failures=0))


def _withdrawal(preview: Delta, cursor: str | None) -> Resync:
    return Resync(
        type="stream.resync",
        reason="reconnected",
        session_id=preview.session_id,
        invocation_id=preview.invocation_id,
        cursor=cursor,
    )
