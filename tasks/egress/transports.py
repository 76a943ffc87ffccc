"""HTTP over connections that go only to addresses that were checked. No proxy variable, .netrc or cookie has a say."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio.to_thread
import gevent
import httpcore2
import httpx2

from tasks.egress.addresses import Network, checked_url, resolve
from tasks.egress.errors import NETWORK_ERRORS, EgressFailed, EgressRefused, in_words

OTHER_ADDRESS_SECONDS = 2  # for each address but the last
IDLE_CONNECTIONS, IDLE_SECONDS = 8, 30


class Fault(httpx2.TransportError):
    """Carries a reason of ours through the MCP SDK, which keeps its session open for an error of this type."""

    def __init__(self, reason: EgressRefused | EgressFailed) -> None:
        super().__init__(str(reason))
        self.reason = reason


class _Dialer(httpcore2.SyncBackend):
    """Connects to the addresses that were checked. TLS then verifies the certificate for the name."""

    def __init__(self, allowed: list[Network]) -> None:
        self._allowed = allowed

    def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        *others, last = resolve(host, port, self._allowed)
        for address in others:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return super().connect_tcp(address, port, timeout=OTHER_ADDRESS_SECONDS)
        return super().connect_tcp(last, port, *args, **options)


class _AsyncDialer(httpcore2.AnyIOBackend):
    def __init__(self, allowed: list[Network]) -> None:
        self._allowed = allowed

    async def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        *others, last = await anyio.to_thread.run_sync(resolve, host, port, self._allowed, abandon_on_cancel=True)
        for address in others:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return await super().connect_tcp(address, port, timeout=OTHER_ADDRESS_SECONDS)
        return await super().connect_tcp(last, port, *args, **options)


def _for_pool(request: httpx2.Request) -> httpcore2.Request:
    url = checked_url(str(request.url))
    target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
    return httpcore2.Request(request.method, target, headers=request.headers.raw, content=request.content)


def check_encoding(response: httpx2.Response) -> None:
    """Each layer of compression multiplies the work that one chunk can cause."""
    if "," in response.headers.get("content-encoding", ""):
        raise EgressFailed("The server's reply is compressed more than once.")


class Transport(httpx2.BaseTransport):
    def __init__(self, tls: ssl.SSLContext, allowed: list[Network]) -> None:
        self._pool = httpcore2.ConnectionPool(
            tls,
            max_connections=None,
            max_keepalive_connections=IDLE_CONNECTIONS,
            keepalive_expiry=IDLE_SECONDS,
            network_backend=_Dialer(allowed),
        )

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        raw = self._pool.handle_request(_for_pool(request))
        return httpx2.Response(raw.status, headers=raw.headers, stream=_Body(raw))

    def close(self) -> None:
        self._pool.close()


class _Body(httpx2.SyncByteStream):
    def __init__(self, raw: httpcore2.Response) -> None:
        self._raw = raw

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._raw.iter_stream():
            yield chunk
            gevent.sleep(0)  # a socket that always has data never gives way to other greenlets

    def close(self) -> None:
        self._raw.close()


class AsyncTransport(httpx2.AsyncBaseTransport):
    """For the MCP SDK. Each reply is bounded after decompression."""

    def __init__(self, tls: ssl.SSLContext, allowed: list[Network], max_bytes: int) -> None:
        self._pool = httpcore2.AsyncConnectionPool(tls, max_connections=None, network_backend=_AsyncDialer(allowed))
        self._max_bytes = max_bytes

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _as_faults():
            await request.aread()
            raw = await self._pool.handle_async_request(_for_pool(request))
            packed = httpx2.Response(raw.status, headers=raw.headers, stream=_AsyncBody(raw))
            check_encoding(packed)
        headers = [pair for pair in packed.headers.multi_items() if pair[0] != "content-encoding"]
        return httpx2.Response(raw.status, headers=headers, stream=_Unpacked(packed, self._max_bytes))

    async def aclose(self) -> None:
        await self._pool.aclose()


class _AsyncBody(httpx2.AsyncByteStream):
    def __init__(self, raw: httpcore2.Response) -> None:
        self._raw = raw

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._raw.aiter_stream()

    async def aclose(self) -> None:
        await self._raw.aclose()


class _Unpacked(httpx2.AsyncByteStream):
    def __init__(self, packed: httpx2.Response, max_bytes: int) -> None:
        self._packed, self._room = packed, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_faults():
            async for chunk in self._packed.aiter_bytes():
                self._room -= len(chunk)
                if self._room < 0:
                    raise EgressFailed("The server's reply is too large.")
                yield chunk

    async def aclose(self) -> None:
        await self._packed.aclose()


@contextmanager
def _as_faults() -> Iterator[None]:
    try:
        yield
    except (EgressRefused, EgressFailed) as reason:
        raise Fault(reason) from None
    except NETWORK_ERRORS as error:
        raise Fault(EgressFailed(in_words(error))) from None
