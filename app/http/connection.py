"""A client's socket, which can neither hold the process nor fill its memory, however fast the client sends."""

import math
import socket
from contextlib import suppress

import gevent
import gevent.socket
from gunicorn.http.errors import LimitRequestHeaders

from models.domain.pacing import breathe

READ_BYTES = 64 << 10
MAX_SKIPPED_BYTES = 64 << 10  # of a body that nobody read, to keep its connection
MAX_HEAD_BYTES = 128 << 10  # a provider key may take half
LINGER_BYTES, LINGER_SECONDS = 32 << 20, 10  # more than any body that we take


class Connection(gevent.socket.socket):
    _allowance: float = MAX_HEAD_BYTES

    def expect_body(self) -> None:
        """Whoever reads it sets its limit."""
        self._allowance = math.inf

    def expect_head(self) -> None:
        self._allowance = MAX_SKIPPED_BYTES + MAX_HEAD_BYTES

    def recv(self, size: int, flags: int = 0) -> bytes:
        if self._allowance <= 0:
            raise LimitRequestHeaders("too large")
        breathe()  # gevent gives way only when there is nothing to read
        received: bytes = super().recv(min(size, READ_BYTES), flags)
        self._allowance -= len(received)
        return received

    def linger(self) -> None:
        """Before a close. Many clients read nothing until they have sent everything, and a reset loses the reply."""
        self._allowance = LINGER_BYTES
        with suppress(OSError, LimitRequestHeaders), gevent.Timeout(LINGER_SECONDS, False):
            self.shutdown(socket.SHUT_WR)
            while self.recv(READ_BYTES):
                pass
