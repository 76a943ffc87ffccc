"""The commands that run an installation. Each imports only what it needs, when it needs it."""

import os
import resource
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from models.settings import SettingError, settings

TASK_MODULES = ["tasks.segment", "tasks.deliver", "tasks.upkeep", "tasks.monitoring"]

host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")


def port_option(default: int) -> Callable[[Any], Any]:
    return click.option("--port", default=default, show_default=True, type=click.IntRange(1, 65535), help="The port.")


def _prepare() -> None:
    """Stops now, with one line, for whatever would break the process later."""
    from models import catalog, schema
    from tasks import egress, logs, tracing

    logs.configure()
    catalog.entries()
    egress.check_settings()
    tracing.check_settings()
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
@host_option
@port_option(8000)
@click.option("--processes", default=1, show_default=True, type=click.IntRange(1), help="Each can use one core.")
def serve(host: str, port: int, processes: int) -> None:
    """Serve the HTTP API."""
    _prepare()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "app.server", host, str(port), str(processes)])


@click.command()
def worker() -> None:
    """Run turns, deliveries and upkeep. Start more for more capacity."""
    from celery.apps import worker as celery_worker
    from celery.exceptions import SecurityWarning

    from tasks.celery_app import celery_app

    _prepare()
    warnings.simplefilter("ignore", SecurityWarning)  # about pickle under root; we accept only JSON
    celery_worker.safe_say = lambda *_, **__: None  # it prints past the log, which already tells of a shutdown
    name = f"turnkeep-{os.getpid()}@{socket.gethostname()}"
    options = {"without_gossip": True, "without_mingle": True, "redirect_stdouts": False}
    service = celery_app.Worker(hostname=name, pool="gevent", include=TASK_MODULES, quiet=True, **options)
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
    from tasks import logs, presence, upkeep

    logs.configure()
    schema.require_current()
    attended, erased = upkeep.reap(), upkeep.sweep()
    presence.leave()
    click.echo(f"Attended to {attended} turns and erased {erased} Sessions.")


@click.command()
@host_option
@port_option(5555)
def flower(host: str, port: int) -> None:
    """Serve Flower. Sign in as `turnkeep`, with TURNKEEP_FLOWER_PASSWORD."""
    from tasks import logs
    from tasks.celery_app import celery_app

    password = secret.get_secret_value() if (secret := settings().flower_password) else ""
    if not password or "," in password:  # Flower would read a comma as the start of another user
        raise SettingError("TURNKEEP_FLOWER_PASSWORD: must be set, and hold no comma")
    logs.configure()
    os.environ["FLOWER_BASIC_AUTH"] = f"turnkeep:{password}"
    options = [
        "--tasks-columns=name,args,state,received,runtime,worker",
        "--purge-offline-workers=300",
        "--logging=none",
    ]
    click.echo(f"Flower is at http://{host}:{port}", err=True)
    celery_app.start(["flower", f"--address={host}", f"--port={port}", *options])


COMMANDS = [migrate, serve, worker, beat, sweep, flower]
