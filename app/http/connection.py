"""A client's socket, which cannot hold the process however fast the client sends."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gevent
import gevent.socket

from models.domain.pacing import breathe

READ_BYTES = 64 << 10
LINGER_BYTES, LINGER_SECONDS = 32 << 20, 10  # more than any body that we take


class Connection(gevent.socket.socket):
    _expects_head, _head = False, b""

    @contextmanager
    def replying(self) -> Iterator[None]:
        """gunicorn writes a reply's head by itself. Here it leaves with the body, so the client wakes only once."""
        self._expects_head = True
        try:
            yield
        finally:
            self._expects_head = False
            with suppress(OSError):
                self.sendall(b"")

    def sendall(self, data: bytes, flags: int = 0) -> None:
        if self._expects_head:
            self._expects_head, self._head = False, data
        elif whole := self._head + data:
            self._head = b""
            if (sent := self.send(whole, flags)) < len(whole):  # gevent's sendall begins with a system call of its own
                super().sendall(memoryview(whole)[sent:], flags)

    def recv(self, size: int, flags: int = 0) -> bytes:
        breathe()  # gevent gives way only when there is nothing to read
        return bytes(super().recv(min(size, READ_BYTES), flags))

    def linger(self) -> None:
        """Before a close. Many clients read nothing until they have sent everything, and a reset loses the reply."""
        room = LINGER_BYTES
        with suppress(OSError), gevent.Timeout(LINGER_SECONDS, False):
            self.shutdown(socket.SHUT_WR)
            while room > 0 and (unwanted := self.recv(READ_BYTES)):
                room -= len(unwanted)
