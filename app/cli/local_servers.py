"""A Postgres and a Redis of our own, on loopback, for `turnkeep dev` and the tests."""

import ctypes
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import psycopg2
import redis

from app.cli.programs import find_program, server_user

START_SECONDS = 60
PR_SET_PDEATHSIG = 1


def free_port() -> int:
    """Below those that the system gives to outgoing connections, one of which might take it before its server does."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 20_000 + secrets.randbelow(12_000))) as probe:
            return int(probe.getsockname()[1])


def spawn(command: list[Any], **options: Any) -> subprocess.Popen[bytes]:
    """A child that gets no Ctrl-C of its own, so that we choose the order, and that on Linux cannot outlive us."""

    def die_with_parent() -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGINT)

    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=die_with_parent, **options
    )


def stop(process: subprocess.Popen[bytes], how: int = signal.SIGTERM, patience: float = 10) -> None:
    process.send_signal(how)
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until_up(process: subprocess.Popen[bytes], probe: Callable[[], object], failure: Callable[[], str]) -> None:
    give_up_at = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < give_up_at:
        with suppress(OSError, psycopg2.OperationalError, redis.RedisError):
            probe()
            return
        time.sleep(0.05)
    stop(process)
    raise click.ClickException(failure())


def kept_secret(path: Path, make: Callable[[], str] = lambda: secrets.token_urlsafe(32)) -> str:
    """Made on first use, and readable only by its owner."""
    if not path.exists():
        secret = make()
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secret)
    return path.read_text("utf-8-sig").strip()


class Server:
    url: str
    process: subprocess.Popen[bytes]

    def __init__(self, directory: Path, name: str) -> None:
        self.directory, self.name, self.port = directory, name, free_port()
        self.password = kept_secret(directory / f"{name}.password")

    def _run(self, command: list[Any], probe: Callable[[], object], **options: Any) -> None:
        log = self.directory / f"{self.name}.log"
        with log.open("ab") as output:
            self.process = spawn(command, stdout=output, stderr=output, **options)
        wait_until_up(self.process, probe, lambda: f"{self.name} did not start:\n{log.read_text()[-1000:]}")

    def stop(self) -> None:
        stop(self.process, signal.SIGINT)


class Postgres(Server):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, "postgres")
        self.url = f"postgresql://turnkeep:{self.password}@127.0.0.1:{self.port}/postgres"

    def start(self, *options: str) -> None:
        data, user = self.directory / "postgres", server_user()
        version = data / "PG_VERSION"
        program = find_program("postgres", int(version.read_text()) if version.exists() else None)
        data.mkdir(mode=0o700, exist_ok=True)
        with _reachable(data, user) as (path, as_user):
            if not version.exists():
                self._initialize(program.with_name("initdb"), path, as_user)
            settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "timezone=UTC", *options]
            command = [program, "-D", path, "-p", str(self.port), *(f"--{setting}" for setting in settings)]
            self._run(command, lambda: psycopg2.connect(self.url).close(), **as_user)

    def _initialize(self, initdb: Path, data: str, as_user: dict[str, Any]) -> None:
        with tempfile.NamedTemporaryFile("w", dir="/tmp") as password:
            print(self.password, file=password, flush=True)
            os.chown(password.name, as_user.get("user", -1), -1)
            options = ["-U", "turnkeep", "-A", "scram-sha-256", "--pwfile", password.name, "-E", "UTF8", "--no-locale"]
            done = subprocess.run([initdb, "-D", data, *options], capture_output=True, text=True, **as_user)
        if done.returncode:
            raise click.ClickException(f"initdb failed:\n{done.stderr}")


@contextmanager
def _reachable(data: Path, user: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A path to `data` and the options to spawn with. Another user gets in by a descriptor, whatever lies above."""
    if not user:
        yield str(data), {}
        return
    os.chown(data, user["user"], user["group"])
    descriptor = os.open(data, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}", {"pass_fds": [descriptor], "cwd": "/", **user}
    finally:
        os.close(descriptor)


class Redis(Server):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, "redis")
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self) -> None:
        config = self.directory / "redis.conf"
        kept_secret(config, lambda: f'bind 127.0.0.1\nsave ""\nrequirepass "{self.password}"\n')
        command = [find_program("redis-server"), config, "--port", str(self.port)]
        self._run(command, redis.Redis.from_url(self.url, retry=None).ping, cwd=self.directory)
