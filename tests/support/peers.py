"""The far ends of outbound calls: real TLS servers on loopback."""

import asyncio
import json
import socket
import ssl
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn

from tests.support.api import unique
from tests.support.stack import eventually


@dataclass
class Received:
    headers: dict
    raw: bytes
    at: float

    @property
    def body(self):
        return json.loads(self.raw)


def reply(body=b"", status=200, headers=None):
    """A responder. It takes the request's handler, as any other does."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()

    def respond(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(content)

    return respond


def hang(handler):
    """Answers nothing, until the caller goes away."""
    handler.rfile.read(1)
    handler.close_connection = True


class Endpoint:
    """One URL. Its responders answer one request each; the last repeats."""

    def __init__(self, url, responders):
        self.url, self.responders, self.received = url, list(responders), []

    def wait_for(self, count=1, seconds=20):
        eventually(lambda: len(self.received) >= count, seconds)
        return self.received


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        endpoint, raw = self.server.endpoints[self.path], self.rfile.read(int(self.headers.get("Content-Length", 0)))
        respond = endpoint.responders[min(len(endpoint.received), len(endpoint.responders) - 1)]
        endpoint.received.append(Received(self.headers, raw, time.time()))
        respond(self)

    do_GET = do_POST

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def https_server(certificate, address="127.0.0.1", name="localhost"):
    """Yields a function that makes an Endpoint from its responders."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    with _Server((address, 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.endpoints = {}

        def endpoint(*responders):
            path = f"/{unique()}"
            server.endpoints[path] = Endpoint(f"https://{name}:{server.server_port}{path}", responders or [reply()])
            return server.endpoints[path]

        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield endpoint
        finally:
            server.shutdown()


@contextmanager
def asgi_server(application, certificate):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        certificate.private_key_and_cert_chain_pem.tempfile() as pem,
    ):
        server = uvicorn.Server(uvicorn.Config(application, ssl_certfile=pem, log_level="critical", loop="asyncio"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            yield f"https://localhost:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join(5)


@contextmanager
def tls_front(port, certificate):
    """Yields an https:// URL whose connections are passed on to a plain server on loopback."""
    context, loop = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), asyncio.new_event_loop()
    certificate.configure_cert(context)

    async def pour(source, sink):
        with suppress(OSError), closing(sink):
            while data := await source.read(65536):
                sink.write(data)

    async def connect(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pour(reader, inner_writer), pour(inner_reader, writer))

    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"https://localhost:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
