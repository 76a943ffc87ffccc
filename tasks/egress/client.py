"""Makes guarded calls."""

import ssl
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import gevent
import httpx2
from cachetools import LRUCache

from models.codec import Json
from models.settings import SettingError, Settings
from tasks.egress.addresses import checked_url
from tasks.egress.errors import NETWORK_ERRORS, EgressFailed, in_words
from tasks.egress.transports import AsyncTransport, Transport, check_encoding

HEADERS = {"User-Agent": "turnkeep", "Accept-Encoding": "gzip"}
ORIGINS_KEPT = 256


class Fetched(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes
    is_cut: bool


class Egress:
    def __init__(self, settings: Settings) -> None:
        self._allowed, self._tls = settings.egress_allow, _tls(settings.egress_ca_file)
        # One pool an origin, since a pool's work grows with the connections that are stuck in it.
        self._transports: LRUCache[bytes, Transport] = LRUCache(ORIGINS_KEPT)

    def stop(self) -> None:
        for transport in self._transports.values():
            transport.close()

    def request(
        self,
        method: str,
        url: str,
        *,
        seconds: float,
        max_bytes: int,
        headers: dict[str, str],
        body: bytes | None = None,
    ) -> Fetched:
        """One exchange, bounded in time as a whole and in size after decompression. It follows no redirect."""
        target, received = checked_url(url), bytearray()
        if not (transport := self._transports.get(target.netloc)):
            transport = self._transports[target.netloc] = Transport(self._tls, self._allowed)
        outgoing = httpx2.Request(method, target, headers=HEADERS | headers, content=body)
        try:
            with gevent.Timeout(seconds, TimeoutError), closing(transport.handle_request(outgoing)) as response:
                check_encoding(response)
                for chunk in response.iter_bytes():
                    received += chunk
                    if len(received) > max_bytes:
                        break
        except (httpx2.HTTPError, *NETWORK_ERRORS) as error:
            raise EgressFailed(in_words(error)) from None
        return Fetched(response.status_code, response.headers, bytes(received[:max_bytes]), len(received) > max_bytes)

    def async_client(self, headers: dict[str, str], max_bytes: int, event_hooks: Json) -> httpx2.AsyncClient:
        transport = AsyncTransport(self._tls, self._allowed, max_bytes)
        return httpx2.AsyncClient(
            transport=transport, headers=HEADERS | headers, event_hooks=event_hooks, timeout=None, trust_env=False
        )


def _tls(ca_file: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        if ca_file:
            context.load_verify_locations(cadata=ca_file.read_text("utf-8-sig").encode("ascii", "ignore").decode())
    except (OSError, ValueError):
        raise SettingError("TURNKEEP_EGRESS_CA_FILE: must hold certificates in PEM form") from None
    return context
