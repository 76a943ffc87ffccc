"""The connection to a provider, against a server that says exactly what a test gives it."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest
import trustme

from tasks.providers.transport import MAX_HEAD_BYTES, Direct
from tests.support.stack import eventually

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n"


class Server:
    """Each of `connections` is the replies that it gives on one, before it hangs up."""

    def __init__(self, listener, pool):
        self._listener, self._pool, self.hung_up = listener, pool, 0
        self.port = listener.getsockname()[1]

    def answers(self, *connections, tls=None):
        self._pool.submit(self._serve, connections, tls)

    def _serve(self, connections, tls):
        for replies in connections:
            with suppress(OSError), self._accept(tls) as connection:
                for reply in replies:
                    connection.recv(1 << 16)
                    connection.sendall(reply)
            self.hung_up += 1

    def _accept(self, tls):
        connection = self._listener.accept()[0]
        connection.settimeout(5)
        return tls.wrap_socket(connection, server_side=True) if tls else connection


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(5)
        yield Server(listener, pool)


@pytest.fixture
def trusted():
    return ssl.create_default_context()


@pytest.fixture
def client(server, trusted):
    with httpx2.Client(base_url=f"http://127.0.0.1:{server.port}", transport=Direct(trusted, 30)) as client:
        yield client


@pytest.mark.parametrize(
    "reply",
    [
        OK,
        CHUNKED + b"0\r\n\r\n",
        CHUNKED + b"0\r\nLate: trailer\r\n\r\n",
        b"HTTP/1.1 103 Early Hints\r\nLate: no\r\n\r\n" + OK,
    ],
)
def test_one_connection_serves_request_after_request(server, client, reply):
    server.answers([reply, reply])
    for _ in range(2):
        response = client.post("/", content=b"{}")
        assert (response.status_code, response.text, "late" in response.headers) == (200, "hi", False)


@pytest.mark.parametrize("first", [OK, b"HTTP/1.0 200 OK\r\n\r\nhi"])
def test_a_connection_that_the_server_has_closed_is_replaced(server, client, first):
    server.answers([first], [OK])
    assert client.get("/").text == "hi"
    eventually(lambda: server.hung_up)
    assert client.get("/").text == "hi"


def test_the_rest_of_an_abandoned_reply_is_never_taken_for_the_next(server, client):
    server.answers([CHUNKED, b"4\r\nlate\r\n0\r\n\r\n"], [OK])
    with client.stream("GET", "/") as response:
        assert next(response.iter_raw()) == b"hi"
    assert client.get("/").text == "hi"


def test_a_refusal_that_comes_before_the_request_is_whole_is_read(server, client):
    server.answers([b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"])
    assert client.post("/", content=b"x" * (32 << 20)).status_code == 413


@pytest.mark.parametrize(
    "reply",
    [b"", b"SSH-2.0\r\n", OK[:20], b"HTTP/1.1 200 OK\r\nA: " + b"a" * 3 * MAX_HEAD_BYTES + b"\r\n\r\n"],
    ids=["none", "not HTTP", "cut", "endless head"],
)
def test_what_is_no_reply_is_an_error_of_the_protocol(server, client, reply):
    server.answers([reply])
    with pytest.raises(httpx2.RemoteProtocolError):
        client.get("/")


def test_silence_is_a_timeout(client):
    with pytest.raises(httpx2.ReadTimeout):
        client.get("/", timeout=0.05)


def test_a_header_cannot_begin_another(client):
    with pytest.raises(httpx2.LocalProtocolError):
        client.get("/", headers={"X-Api-Key": "a\r\nX-Other: b"})


@pytest.mark.parametrize(("name", "is_trusted"), [("127.0.0.1", True), ("127.0.0.1", False), ("other.test", True)])
def test_only_a_trusted_certificate_for_that_host_is_accepted(server, client, trusted, name, is_trusted):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(tls)
    if is_trusted:
        authority.configure_trust(trusted)
    server.answers([OK, OK] if is_trusted and name == "127.0.0.1" else [], tls=tls)
    url = f"https://127.0.0.1:{server.port}"
    if is_trusted and name == "127.0.0.1":
        assert [client.get(url).text, client.get(url).text] == ["hi", "hi"]
    else:
        with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            client.get(url)
