"""One kept-alive HTTP/1.1 connection to a provider, read with llhttp.

httpx's own transport parses in Python, which was a quarter of a worker's time.
"""

import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httptools
import httpx2

from models.domain.pacing import breathe
from models.sockets import is_readable

READ_BYTES, MAX_HEAD_BYTES = 64 << 10, 128 << 10
KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}  # a model can think for minutes
ENDS_A_LINE = re.compile(rb"[\r\n\0]")


class Direct(httpx2.BaseTransport):
    """For a client that makes one request at a time, to one server."""

    def __init__(self, tls: ssl.SSLContext, idle_seconds: float) -> None:
        self._tls, self._idle_seconds = tls, idle_seconds
        self._idle: socket.socket | None = None
        self._idle_since = 0.0

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        message, timeouts = _as_bytes(request), request.extensions["timeout"]
        reply = _Reply(connection := self._take_idle() or self._connect(request.url, timeouts["connect"]), self)
        try:
            connection.settimeout(timeouts["read"])
            with suppress(OSError):  # a server may answer, and hang up, before it has read it all
                connection.sendall(message)
            reply.read_head()
        except BaseException:
            reply.close()
            raise
        return httpx2.Response(reply.status, headers=reply.headers, stream=reply)

    def close(self) -> None:
        if self._idle:
            self._idle.close()
        self._idle = None

    def keep(self, connection: socket.socket) -> None:
        self.close()
        self._idle, self._idle_since = connection, time.monotonic()

    def _take_idle(self) -> socket.socket | None:
        if self._idle and (is_readable(self._idle) or time.monotonic() > self._idle_since + self._idle_seconds):
            self.close()
        taken, self._idle = self._idle, None
        return taken

    def _connect(self, url: httpx2.URL, seconds: float) -> socket.socket:
        is_secure, host = url.scheme == "https", url.raw_host.decode()
        with _as(httpx2.ConnectError, httpx2.ConnectTimeout):
            made = socket.create_connection((host, url.port or (443 if is_secure else 80)), seconds)
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name in KEEP_ALIVE.keys() & vars(socket).keys():
                made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), KEEP_ALIVE[name])
            return self._tls.wrap_socket(made, server_hostname=host) if is_secure else made


def _as_bytes(request: httpx2.Request) -> bytes:
    lines = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path), *map(b": ".join, request.headers.raw)]
    if ENDS_A_LINE.search(b"".join(lines)):
        raise httpx2.LocalProtocolError("A header holds a line ending.")
    return b"\r\n".join([*lines, b"", request.content])


@contextmanager
def _as(failure: type[httpx2.TransportError], timeout: type[httpx2.TimeoutException]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise (timeout if isinstance(error, TimeoutError) else failure)(str(error)) from None
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        raise httpx2.RemoteProtocolError("The reply is not HTTP.") from None


class _Reply(httpx2.SyncByteStream):
    """The parser calls the methods that begin with `on_`."""

    def __init__(self, connection: socket.socket, transport: Direct) -> None:
        self._connection, self._transport = connection, transport
        self._parser = httptools.HttpResponseParser(self)
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self._unread: list[bytes] = []
        self._is_whole = self._is_reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # or it is a trailer
            self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status
        else:
            self.headers.clear()

    def on_body(self, piece: bytes) -> None:
        self._unread.append(piece)

    def on_message_complete(self) -> None:
        self._is_whole = bool(self.status)
        self._is_reusable = self._is_whole and self._parser.should_keep_alive()

    def read_head(self) -> None:
        room = MAX_HEAD_BYTES
        with _as(httpx2.ReadError, httpx2.ReadTimeout):
            while not self.status:
                if room < 0 or not (count := self._receive()):
                    raise httpx2.RemoteProtocolError("The server sent no reply that could be read.")
                room -= count

    def __iter__(self) -> Iterator[bytes]:
        """Until the body's end or the connection's. A protocol's own last event says whether it was whole."""
        with _as(httpx2.ReadError, httpx2.ReadTimeout):
            while self._unread or (not self._is_whole and self._receive()):
                pieces, self._unread = self._unread, []
                if pieces:
                    yield b"".join(pieces)

    def close(self) -> None:
        del self._parser  # which refers back to this, and so would wait for the collector
        if self._is_reusable:
            self._transport.keep(self._connection)
        else:
            self._connection.close()

    def _receive(self) -> int:
        breathe()  # reads that never wait would starve heartbeats and other turns
        self._parser.feed_data(data := self._connection.recv(READ_BYTES))
        return len(data)
