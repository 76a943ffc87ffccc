"""Servers that are up but wrong, for as long as the context lasts."""

from contextlib import closing, contextmanager

import psutil
import psycopg2
import redis

from app.cli.local_servers import free_port
from tests.support.stack import eventually

# A real one would need a file system of its own. This gives Postgres's error for it, as one table fills first.
NO_SPACE = """
CREATE OR REPLACE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$;
CREATE TRIGGER no_space BEFORE INSERT ON messages FOR EACH ROW EXECUTE FUNCTION no_space()
"""


def throttled(seconds):
    """A scripted provider's failure."""
    return {"status": 429, "body": {"error": {"type": "rate_limit_error"}}, "headers": {"Retry-After": str(seconds)}}


@contextmanager
def read_only(stack):
    def become(value):
        stack.sql(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        stack.sql("SELECT pg_reload_conf()")
        eventually(lambda: stack.sql("SHOW transaction_read_only") == [(value,)])

    become("on")
    try:
        yield
    finally:
        become("off")


@contextmanager
def out_of_space(stack):
    stack.sql(NO_SPACE)
    try:
        yield
    finally:
        stack.sql("DROP TRIGGER no_space ON messages")


@contextmanager
def locked(stack, table):
    with closing(psycopg2.connect(stack.postgres.url)) as connection:
        connection.cursor().execute(f"LOCK {table} IN SHARE MODE")
        yield


@contextmanager
def frozen_heartbeat(stack):
    """Freezes the backend through which one worker renews its leases."""
    renewing = "SELECT pid FROM pg_stat_activity WHERE state = 'idle' AND query LIKE '%renewed AS%' LIMIT 1"
    backends = [psutil.Process(pid) for (pid,) in stack.sql(renewing)]
    for backend in backends:
        backend.suspend()
    try:
        yield backends
    finally:
        for backend in backends:
            backend.resume()


@contextmanager
def _redis_told(stack, command, undo):
    with redis.Redis.from_url(stack.redis.url) as server:
        server.execute_command(*command.split())
        try:
            yield
        finally:
            server.execute_command(*undo.split())


def replica(stack):
    return _redis_told(stack, f"REPLICAOF 127.0.0.1 {free_port()}", "REPLICAOF NO ONE")


def out_of_memory(stack):
    return _redis_told(stack, "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0")
