"""The commands that run an installation. Each imports only what it needs, when it needs it."""

import os
import resource
import socket
import sys
import warnings
from contextlib import suppress

import click


def _prepare() -> None:
    """Stops now, with one line, for whatever would break the process later."""
    from models import catalog, schema
    from tasks import egress, logs

    logs.configure()
    catalog.entries()
    egress.check_settings()
    schema.require_current(or_unreachable=True)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # every stream is a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from models import schema

    click.echo(f"The schema is at {schema.migrate()}.")


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535), help="The port to listen on.")
@click.option("--processes", default=1, show_default=True, type=click.IntRange(1), help="Each can use one core.")
def serve(host: str, port: int, processes: int) -> None:
    """Serve the HTTP API."""
    _prepare()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "app.server", host, str(port), str(processes)])


@click.command()
def worker() -> None:
    """Run turns, deliveries and upkeep. Start more for more capacity."""
    from celery.exceptions import SecurityWarning

    from tasks.celery_app import celery_app

    _prepare()
    warnings.simplefilter("ignore", SecurityWarning)  # about pickle under root; we accept only JSON
    name = f"turnkeep-{os.getpid()}@{socket.gethostname()}"
    options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "redirect_stdouts": False}
    service = celery_app.Worker(hostname=name, pool="gevent", quiet=True, **options)
    service.start()
    sys.exit(service.exitcode)


@click.command()
def beat() -> None:
    """Schedule the reaper and the retention sweep."""
    from tasks.celery_app import celery_app

    _prepare()
    celery_app.Beat(quiet=True, redirect_stdouts=False).run()


@click.command()
def sweep() -> None:
    """Reap and sweep once, then exit."""
    from models import schema
    from tasks import bus, logs, upkeep

    logs.configure()
    schema.require_current()
    attended, erased = upkeep.reap(), upkeep.sweep()
    bus.flush()
    click.echo(f"Attended to {attended} turns and erased {erased} Sessions.")


COMMANDS = [migrate, serve, worker, beat, sweep]
