"""The one way out for URLs that callers and models choose: callbacks, notifications, fetch and MCP.

Requests go straight to a transport, so no proxy variable, .netrc file or cookie jar has a say.
"""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import anyio.to_thread
import gevent
import httpcore2
import httpx2

from models.settings import SettingError, settings
from tasks.addresses import EgressRefused, resolve

MAX_URL_LENGTH = 2048
HEADERS = {"User-Agent": "turnkeep", "Accept-Encoding": "gzip"}


class EgressFailed(Exception):
    """The call got no whole reply. Safe to show: it quotes neither the URL nor the peer."""


class Reply(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes
    is_cut: bool


def checked_url(text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text)
        is_plain = not url.userinfo and "#" not in text and len(text) <= MAX_URL_LENGTH and b"%" not in url.raw_host
        if url.scheme == "https" and url.host and is_plain and 0 < (443 if url.port is None else url.port) < 65536:
            return url
    raise EgressRefused("The URL must be an absolute https:// URL with no user name, password or fragment.")


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if extra := settings().egress_ca_file:
        context.load_verify_locations(cadata=extra.read_text("utf-8-sig").encode("ascii", "ignore").decode())
    return context


def check_settings() -> None:
    try:
        _tls()
    except (OSError, ValueError):
        raise SettingError("TURNKEEP_EGRESS_CA_FILE: must hold certificates in PEM form") from None


class _Dialer(httpcore2.SyncBackend):
    """Connects to the addresses that were checked. TLS then verifies the certificate for the name."""

    def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        *others, last = resolve(host, port)
        for address in others:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return super().connect_tcp(address, port, timeout=2)
        return super().connect_tcp(last, port, *args, **options)


class _AsyncDialer(httpcore2.AnyIOBackend):
    async def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        *others, last = await anyio.to_thread.run_sync(resolve, host, port, abandon_on_cancel=True)
        for address in others:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return await super().connect_tcp(address, port, timeout=2)
        return await super().connect_tcp(last, port, *args, **options)


@lru_cache(maxsize=256)
def _transport(_netloc: bytes) -> httpx2.HTTPTransport:
    """One pool an origin, since a pool's work grows with the connections that are stuck in it."""
    transport = httpx2.HTTPTransport(verify=_tls(), trust_env=False)
    transport._pool = httpcore2.ConnectionPool(
        _tls(), max_connections=None, max_keepalive_connections=8, keepalive_expiry=30, network_backend=_Dialer()
    )
    return transport


class _Yielding(httpx2.SyncByteStream):
    """A body that lets other greenlets run, which reading from a socket that always has data never does."""

    def __init__(self, body: Any) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._body:
            yield chunk
            gevent.sleep(0)

    def close(self) -> None:
        self._body.close()


def _check_encoding(response: httpx2.Response) -> None:
    """Each layer of compression multiplies the work that one chunk can cause."""
    if "," in response.headers.get("content-encoding", ""):
        raise EgressFailed("The server's reply is compressed more than once.")


def request(
    method: str, url: str, *, seconds: float, max_bytes: int, headers: dict[str, str], body: bytes | None = None
) -> Reply:
    """One exchange, bounded in time as a whole and in size after decompression. It follows no redirect."""
    target, received = checked_url(url), bytearray()
    outgoing = httpx2.Request(method, target, headers=HEADERS | headers, content=body)
    try:
        with (
            gevent.Timeout(seconds, TimeoutError),
            closing(_transport(target.netloc).handle_request(outgoing)) as response,
        ):
            _check_encoding(response)
            response.stream = _Yielding(response.stream)
            for chunk in response.iter_bytes():
                received += chunk
                if len(received) > max_bytes:
                    break
    except (httpx2.HTTPError, OSError, UnicodeError) as error:
        raise EgressFailed(describe(error)) from None
    return Reply(response.status_code, response.headers, bytes(received[:max_bytes]), len(received) > max_bytes)


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, EgressRefused | EgressFailed):
        return str(error)
    if isinstance(error, TimeoutError | httpx2.TimeoutException):
        return "The server did not answer in time."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "The server's certificate could not be verified."
    if isinstance(error, OSError | httpx2.NetworkError):
        return "The server could not be reached, or closed the connection."
    return "The server's reply was an error or could not be understood."


class Fault(httpx2.TransportError):
    """Carries a reason of ours through the MCP SDK, which keeps its session open for an error of this type."""

    def __init__(self, reason: EgressRefused | EgressFailed) -> None:
        super().__init__(str(reason))
        self.reason = reason


class AsyncTransport(httpx2.AsyncHTTPTransport):
    """The same guard, for the MCP SDK. Each reply is bounded after decompression."""

    def __init__(self, max_bytes: int) -> None:
        self._pool = httpcore2.AsyncConnectionPool(_tls(), max_connections=None, network_backend=_AsyncDialer())
        self._max_bytes = max_bytes

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            checked_url(str(request.url))
            response = await super().handle_async_request(request)
            _check_encoding(response)
        except (EgressRefused, EgressFailed) as reason:
            raise Fault(reason) from None
        except (httpx2.HTTPError, OSError, UnicodeError) as error:
            raise Fault(EgressFailed(describe(error))) from None
        headers = [pair for pair in response.headers.multi_items() if pair[0] != "content-encoding"]
        return httpx2.Response(response.status_code, headers=headers, stream=_Bounded(response, self._max_bytes))


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, max_bytes: int) -> None:
        self._response, self._room = response, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            self._room -= len(chunk)
            if self._room < 0:
                raise Fault(EgressFailed("The server's reply is too large."))
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
