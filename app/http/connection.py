"""A client's socket, which cannot hold the process however fast the client sends."""

import socket
from contextlib import suppress

import gevent
import gevent.socket

from models.domain.pacing import breathe

READ_BYTES = 64 << 10
LINGER_BYTES, LINGER_SECONDS = 32 << 20, 10  # more than any body that we take


class Connection(gevent.socket.socket):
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
