"""What the socket module has no call for."""

import select
import socket
from typing import Any

from gevent import monkey

_poll = monkey.get_original("select", "poll")


def is_readable(connection: Any) -> bool:
    """One that is idle is so only if its server has closed it. That is cheaper to ask than a ping."""
    poller = _poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(0))


def has_hung_up(connection: socket.socket) -> bool:
    """Whether the other end has closed, as far as can be told without waiting or reading."""
    timeout = connection.gettimeout()
    connection.settimeout(0)
    try:
        return not connection.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    finally:
        connection.settimeout(timeout)
