"""Counts a reply's JSON values as it arrives. The SDK parses it in one go, at a cost set by their number."""

from collections.abc import AsyncIterator

import httpx2

from models.codec import most_values
from models.domain.pacing import breathe
from tasks.egress.errors import EgressFailed
from tasks.egress.transports import Fault

MAX_VALUES, STEP_BYTES = 100_000, 16 << 10
DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
LONG_RUN, VALUES_A_RUN = b"0" * 100, 50  # an integer costs the square of its length


class ValueCounter:
    def __init__(self) -> None:
        self.values, self._is_in_string, self._open_escape = 0, False, b""

    def add(self, chunk: bytes) -> None:
        for line in (self._open_escape + chunk).splitlines(keepends=True):
            plain = line.replace(b"\\\\", b"").replace(b'\\"', b"")
            pieces, is_whole = plain.split(b'"'), line.endswith((b"\n", b"\r"))
            outside = b"".join(pieces[self._is_in_string :: 2])
            self.values += most_values(outside) + VALUES_A_RUN * outside.translate(DIGITS_AS_ZEROS).count(LONG_RUN)
            # No string spans lines, so a stray quote in an event stream's comment hides nothing.
            self._is_in_string = not is_whole and self._is_in_string == (len(pieces) % 2 == 1)
            self._open_escape = b"\\" if plain.endswith(b"\\") else b""


class Counted(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        counter = ValueCounter()
        async for chunk in self._stream:
            for start in range(0, len(chunk), STEP_BYTES):
                breathe()
                counter.add(step := chunk[start : start + STEP_BYTES])
                if counter.values > MAX_VALUES:
                    raise Fault(EgressFailed(f"The server's reply holds more than {MAX_VALUES:,} JSON values."))
                yield step

    async def aclose(self) -> None:
        await self._stream.aclose()
