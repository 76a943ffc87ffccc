"""Connections to Postgres that let other greenlets run, and that wait for nothing without a limit."""

import os
import socket
import time
from collections.abc import Iterator
from typing import Any

import gevent
import psycopg2
from gevent.socket import wait_read, wait_write
from psycopg2 import extensions

from models.sockets import is_readable

DEFAULTS = {"fallback_application_name": "turnkeep", "keepalives_idle": "30", "tcp_user_timeout": "10000"}
CONNECT_SECONDS = 2
MARGIN_SECONDS = 1  # for Postgres to say that it has given a statement up
# Postgres logs a statement that fails, and its rows, which hold what people wrote. Not every role may forbid that.
DISCREET = "SET LOCAL log_min_error_statement = panic; SET LOCAL log_error_verbosity = terse; "
MAY_BE_DISCREET = (
    "SELECT has_parameter_privilege('log_min_error_statement', 'SET')"
    " AND has_parameter_privilege('log_error_verbosity', 'SET')"
)


class Connection(extensions.connection):
    prepared: set[str]
    opened_at: float
    is_discreet = False
    patience: float | None = None  # the longest that a statement may take

    @property
    def is_hung_up(self) -> bool:
        return bool(self.closed) or is_readable(self)


class Cursor(extensions.cursor):
    def execute(self, statement: str, parameters: Any = None) -> None:
        """Postgres must give up too: a backend that waits for a lock does not notice that its client has gone."""
        if patience := self.connection.patience:  # with each statement, since a pooler shares its sessions
            discretion = DISCREET if self.connection.is_discreet else ""
            statement = f"{discretion}SET LOCAL statement_timeout = {int(patience * 1000)}; {statement}"
        super().execute(statement, parameters)


def wait_cooperatively(connection: extensions.connection) -> None:
    """psycopg2 calls this for every connection of the process, whoever made it."""
    patience = connection.patience if isinstance(connection, Connection) else None
    while (state := connection.poll()) != extensions.POLL_OK:
        wait = wait_read if state == extensions.POLL_READ else wait_write
        wait(connection.fileno(), patience and patience + MARGIN_SECONDS, _too_slow())


def _too_slow() -> Exception:
    return psycopg2.OperationalError("Postgres did not answer in time")


class Connector:
    """Tries a URL's hosts and their addresses in turn. libpq does so only when it may block the whole process."""

    def __init__(self, url: str) -> None:
        given = DEFAULTS | extensions.parse_dsn(url) | {"client_encoding": "utf8"}
        self._seconds = int(given.get("connect_timeout") or os.environ.get("PGCONNECT_TIMEOUT") or CONNECT_SECONDS)
        self._hosts = list(_one_host_each(given | {"connect_timeout": str(self._seconds)}))
        self._last_reached: dict[str, str] | None = None

    def connect(self, patience: float | None = None) -> Connection:
        failures: list[str] = []
        for target in self._targets(failures):
            try:
                with gevent.Timeout(self._seconds if self._seconds > 0 else None, _too_slow()):
                    made: Connection = psycopg2.connect(connection_factory=Connection, cursor_factory=Cursor, **target)
                    made.autocommit = True
                    (asking := made.cursor()).execute(MAY_BE_DISCREET)
            except psycopg2.OperationalError as error:
                failures.append(str(error))
            else:
                [made.is_discreet] = asking.fetchone()
                made.prepared, made.opened_at, made.patience = set(), time.monotonic(), patience
                self._last_reached = target
                return made
        raise psycopg2.OperationalError(" ".join(failures))

    def _targets(self, failures: list[str]) -> list[dict[str, str]]:
        """The one that last answered comes first, so that a silent host costs its timeout only once."""
        found: list[dict[str, str]] = []
        for host in self._hosts:
            try:
                found += _with_each_address(host)
            except OSError as error:
                failures.append(f"cannot look up {host['host']}: {error.strerror}")
        return sorted(found, key=lambda target: target != self._last_reached)


def _one_host_each(given: dict[str, str]) -> Iterator[dict[str, str]]:
    lists = {name: given[name].split(",") for name in ("host", "hostaddr", "port") if name in given}
    count = max(map(len, lists.values()), default=1)
    if count > 1:  # a standby would do for nothing
        given = {"target_session_attrs": "read-write"} | given
    for index in range(count):
        yield given | {name: values[min(index, len(values) - 1)] for name, values in lists.items()}


def _with_each_address(target: dict[str, str]) -> list[dict[str, str]]:
    host = target.get("host", "")
    if target.get("hostaddr") or not host or host[0] in "/@":  # an address already, or a Unix socket
        return [target]
    addresses = (str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    return [target | {"hostaddr": address} for address in dict.fromkeys(addresses)]
