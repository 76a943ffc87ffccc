"""An installation made of real processes, started with the documented commands."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psycopg2
from click.testing import CliRunner

from app.cli import local_servers
from app.cli.commands import turnkeep
from app.cli.local_servers import Postgres, Redis, free_port
from tests.support.environment import clean_environment, only_settings

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "app.cli"]


def eventually(condition, seconds=20):
    """Waits for a condition and returns its value."""
    give_up_at = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up_at, "the condition never held"
        time.sleep(0.02)
    return value


def wait_for_port(process, port, log=None):
    def failure():
        return f"nothing came to listen on {port}\n{log.read_text() if log else ''}"

    local_servers.wait_until_up(process, lambda: socket.create_connection(("127.0.0.1", port)).close(), failure)


@contextmanager
def scratch_directory():
    directory = Path(tempfile.mkdtemp(prefix="turnkeep-"))
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def scripted_provider(*certificate_file):
    port = free_port()
    process = local_servers.spawn([sys.executable, "-m", "tests.provider", str(port), *certificate_file], cwd=ROOT)
    try:
        wait_for_port(process, port)
        yield f"{'https' if certificate_file else 'http'}://127.0.0.1:{port}"
    finally:
        local_servers.stop(process)


def provider_settings(url):
    bases = {"ANTHROPIC": url, "OPENAI": f"{url}/v1", "GEMINI": url, "XAI": f"{url}/v1"}
    keys = {f"{name}_API_KEY": f"platform-{name.lower()}" for name in bases}
    return keys | {f"{name}_BASE_URL": base for name, base in bases.items()} | {"TURNKEEP_LOCAL_BASE_URL": f"{url}/v1"}


def _in_this_process(arguments, stdin, settings):
    with only_settings(settings):
        done = CliRunner().invoke(turnkeep, arguments, input=stdin, catch_exceptions=False)
    return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


def _in_own_process(arguments, stdin, settings):
    environment = clean_environment() | settings
    done = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, env=environment, timeout=60)
    return subprocess.CompletedProcess(arguments, done.returncode, done.stdout.decode(), done.stderr.decode())


class Stack:
    """Its own Postgres and Redis, migrated. Services are started by name: serve, worker, beat, worker2 and so on."""

    def __init__(self, directory, settings, postgres_options=()):
        self.directory, self.processes, self.ports = directory, {}, {}
        self.postgres, self.redis = Postgres(directory), Redis(directory)
        self.start_postgres = partial(self.postgres.start, *postgres_options)
        urls = {"DATABASE_URL": self.postgres.url, "REDIS_URL": self.redis.url}
        self.settings = {**urls, "TURNKEEP_SECRET_KEY": secrets.token_urlsafe(32), **settings}

    @classmethod
    @contextmanager
    def running(cls, *services, settings, postgres_options=()):
        with scratch_directory() as directory:
            stack = cls(directory, settings, postgres_options)
            try:
                stack.start_postgres()
                stack.redis.start()
                stack.cli("migrate")
                stack.start(*services)
                yield stack
            finally:
                stack.close()

    def cli(self, *arguments, stdin=b"", check=True, own_process=False, **settings):
        """A command that sets up logging, or runs beside another, needs a process of its own."""
        done = (_in_own_process if own_process else _in_this_process)(arguments, stdin, self.settings | settings)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.strip() if check else done

    def start(self, *names, command=COMMAND, cwd=None, **settings):
        for name in names:
            arguments = [name.rstrip("0123456789")]
            if arguments == ["serve"]:
                arguments += ["--port", str(self.ports.setdefault(name, free_port()))]
            with self.log(name).open("ab") as log:
                environment = clean_environment() | self.settings | settings
                self.processes[name] = local_servers.spawn(
                    [*command, *arguments], cwd=cwd, env=environment, stdout=log, stderr=log
                )
        for name in self.ports.keys() & names:
            wait_for_port(self.processes[name], self.ports[name], self.log(name))

    def url(self, name="serve"):
        return f"http://127.0.0.1:{self.ports[name]}"

    def log(self, name):
        return self.directory / f"{name}.log"

    def signal(self, name, number):
        """To the service and all that it has started."""
        os.killpg(self.processes[name].pid, number)

    def kill(self, *names):
        for name in names:
            if self.processes[name].poll() is None:
                self.signal(name, signal.SIGKILL)
            self.processes.pop(name).wait()

    def crash_postgres(self):
        local_servers.stop(self.postgres.process, signal.SIGQUIT)

    def crash_redis(self):
        local_servers.stop(self.redis.process, signal.SIGKILL)

    def sql(self, statement, *parameters):
        with closing(psycopg2.connect(self.postgres.url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def dump(self, but=" "):
        """Every row of every table, as text, but of those whose names begin so."""
        tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND NOT tablename ^@ %s", but)
        return "\n".join(row for (table,) in tables for (row,) in self.sql(f"SELECT t::text FROM {table} t"))

    def close(self):
        self.kill(*list(self.processes))
        for server in (self.redis, self.postgres):
            if hasattr(server, "process"):
                server.stop()
