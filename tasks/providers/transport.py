"""The HTTP client under the providers' SDKs.

Their default pool inspects every connection on every request, which is quadratic in a worker's streams. urllib3's
is not, so it does the networking.
"""

from collections.abc import Iterator
from functools import cache
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import httpx2
import urllib3

from models.settings import settings

CONNECT_SECONDS, IDLE_CONNECTIONS = 10, 256


class _Body(httpx2.SyncByteStream):
    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        response = self._response
        try:
            yield from response.stream(None) if getattr(response, "chunked", False) else iter(response.read1, b"")
        except urllib3.exceptions.HTTPError as error:
            raise httpx2.ReadError(type(error).__name__) from None

    def close(self) -> None:
        """A reply that was read to its end has already given its connection back; any other loses it."""
        self._response.close()
        self._response.release_conn()


@cache
def _pool(scheme: str, host: str, port: int | None) -> urllib3.PoolManager:
    timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=settings().provider_idle_seconds)
    if (proxy := getproxies().get(scheme)) and not proxy_bypass(host) and host not in ("localhost", "127.0.0.1", "::1"):
        address = urllib3.util.parse_url(proxy)
        headers = urllib3.make_headers(proxy_basic_auth=unquote(address.auth) if address.auth else None)
        return urllib3.ProxyManager(address.url, proxy_headers=headers, maxsize=IDLE_CONNECTIONS, timeout=timeout)
    return urllib3.PoolManager(maxsize=IDLE_CONNECTIONS, timeout=timeout)


class _Transport(httpx2.BaseTransport):
    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url, headers = request.url, {**request.headers, "accept-encoding": "identity"}
        try:
            response = _pool(url.scheme, url.host, url.port).urlopen(
                request.method,
                str(url),
                body=request.content,
                headers=headers,
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise httpx2.ConnectError(type(error).__name__) from None
        kept = {name: response.headers[name] for name in ("content-type", "retry-after") if name in response.headers}
        return httpx2.Response(response.status, headers=kept, stream=_Body(response))


@cache
def http_client() -> httpx2.Client:
    return httpx2.Client(transport=_Transport(), trust_env=False)
