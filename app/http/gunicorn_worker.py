"""gunicorn's gevent worker, with bounds on slow clients, a quick shutdown and our error envelope."""

import errno
import json
import socket
from contextlib import suppress
from typing import Any

import gevent
from gunicorn.http.body import ChunkedReader
from gunicorn.workers.ggevent import GeventWorker

from app.http.connection import Connection
from models.domain.pacing import breathe
from models.ids import new_id

HEADER_SECONDS = 10  # for a new connection to send its request line and headers
UNREAD_MILLISECONDS = 60_000  # for a client to take what was sent to it
MAX_SKIPPED_BYTES = 64 << 10  # of a body that nobody read, to keep its connection


class Worker(GeventWorker):
    def handle(self, listener: Any, client: socket.socket, address: Any) -> None:
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_MILLISECONDS)
        super().handle(listener, Connection(client.family, client.type, client.proto, client.detach()), address)

    def handle_request(self, listener_name: Any, request: Any, client: Connection, address: Any) -> None:
        """gunicorn would read through any body that the application left, to reach the next request."""
        breathe()  # requests that were sent together need no wait between them
        if _has_much_unread(request):
            was_asked_to_close = request.should_close()
            request.should_close = lambda: was_asked_to_close or _has_much_unread(request)
        try:
            with client.replying():
                super().handle_request(listener_name, request, client, address)
        except StopIteration:  # gunicorn's word for closing
            if _has_much_unread(request):
                client.linger()
            raise

    def timeout_ctx(self) -> Any:
        """Covers the wait for a request. Only a connection that has already made one may idle for long."""
        connection = gevent.getcurrent()
        seconds = self.cfg.keepalive if getattr(connection, "has_asked", False) else HEADER_SECONDS
        connection.has_asked = True
        return _Idle(self, seconds)

    def init_process(self) -> None:
        self.idle: set[Any] = set()
        super().init_process()

    def handle_exit(self, signal: int, frame: Any) -> None:
        super().handle_exit(signal, frame)
        gevent.spawn(self._wind_down)

    def _wind_down(self) -> None:
        if hasattr(self, "wsgi"):  # the signal may come before the application is loaded
            self.wsgi.extensions["parts"].hub.close()
        while True:
            gevent.sleep(0.2)
            for connection in list(self.idle):
                gevent.kill(connection, ConnectionResetError(errno.ECONNRESET, "shutting down"))

    def handle_error(self, request: Any, client: Connection, address: Any, error: BaseException) -> None:
        """What gunicorn refuses before the application sees it gets the same envelope."""
        if not type(error).__module__.startswith("gunicorn.http"):
            self.log.error("Error handling a request", exc_info=error)
            return
        request_id, message = new_id("req"), f"The HTTP request is malformed or too large ({type(error).__name__})."
        body = json.dumps({"code": "invalid_request", "message": message, "request_id": request_id})
        head = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nX-Request-Id: {request_id}"
        with suppress(OSError):
            client.sendall(f"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n{head}\r\n\r\n{body}".encode())
        client.linger()


def _has_much_unread(request: Any) -> bool:
    reader = request.body.reader
    return bool(reader.parser if isinstance(reader, ChunkedReader) else reader.length > MAX_SKIPPED_BYTES)


class _Idle(gevent.Timeout):
    """Notes which connections are between requests, so that shutdown need not wait for them."""

    def __init__(self, worker: Worker, seconds: float) -> None:
        super().__init__(seconds, False)
        self._idle = worker.idle

    def __enter__(self) -> Any:
        self._idle.add(gevent.getcurrent())
        return super().__enter__()

    def __exit__(self, *error: Any) -> Any:
        self._idle.discard(gevent.getcurrent())
        return super().__exit__(*error)
