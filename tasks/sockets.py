"""What the socket module has no call for."""

import socket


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
