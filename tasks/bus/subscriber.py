"""Listens to channels, and subscribes again whenever it must."""

import time
from collections.abc import Callable
from typing import Any

import redis
import structlog

from models.errors import Unavailable
from tasks.bus.link import RECONNECT_SECONDS, REDIS_ERRORS, Link

log = structlog.get_logger()


def listen(
    link: Link, channels: list[str], on_message: Callable[[bytes], None], on_link: Callable[[bool], None]
) -> None:
    """Runs until it is killed. `on_link` hears of each subscription and each loss of one."""
    connection = link.own_connection()
    while True:
        is_linked = False
        try:
            connection.send_command("SUBSCRIBE", *(link.prefix + channel for channel in channels))
            connection.read_response()
            is_linked = True
            on_link(True)
            while True:
                kind, *_, data = _next_reply(connection)
                if kind == b"message":
                    on_message(data)
        except Exception as error:
            if isinstance(error, (*REDIS_ERRORS, Unavailable)):
                link.troubles.note("cannot subscribe to Redis", error)
            else:
                log.exception("the Redis subscription broke")
            if is_linked:
                on_link(False)
        finally:
            connection.disconnect()
        time.sleep(RECONNECT_SECONDS)


def _next_reply(connection: Any) -> Any:
    try:
        return connection.read_response(disconnect_on_error=False)
    except redis.TimeoutError:  # quiet, or half open
        connection.send_command("PING")
        return connection.read_response()
