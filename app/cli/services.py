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

from models import imports
from models.settings import SettingError, settings

FIRING_SECONDS = 50  # of one sweep, which cron may run every minute

host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")


def port_option(default: int) -> Callable[[Any], Any]:
    return click.option("--port", default=default, show_default=True, type=click.IntRange(1, 65535), help="The port.")


def _prepare() -> None:
    """Stops now, with one line, for whatever would break the process later."""
    from app.cli.database import opened_database
    from models import catalog
    from models.storage import migrations
    from tasks.egress.client import Egress
    from tasks.telemetry import logs, tracing

    logs.configure(settings().log_level)
    tracing.configure()
    catalog.cataloged()
    Egress(settings()).stop()  # reads the CA file
    with opened_database() as db:
        migrations.require_current(db, or_unreachable=True)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # every stream is a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from models.storage import migrating

    click.echo(f"The schema is at {migrating.migrate(settings().database_url)}.")


@click.command()
@host_option
@port_option(8000)
@click.option("--processes", default=1, show_default=True, type=click.IntRange(1), help="Each can use one core.")
def serve(host: str, port: int, processes: int) -> None:
    """Serve the HTTP API."""
    _prepare()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "app.http.server", host, str(port), str(processes)])


@click.command()
def worker() -> None:
    """Run turns, deliveries and upkeep. Start more for more capacity."""
    with imports.for_good():
        from celery.exceptions import SecurityWarning

        from tasks.celery_app import create_celery
        from tasks.runtime import Runtime
        from tasks.service import Worker
        from tasks.worker.process import CeleryWorker

        _prepare()
    warnings.simplefilter("ignore", SecurityWarning)  # about pickle under root; we accept only JSON
    name = f"turnkeep-{os.getpid()}@{socket.gethostname()}"
    options = {"without_gossip": True, "without_mingle": True, "redirect_stdouts": False}
    runtime = Runtime(settings())
    celery = create_celery(runtime.link)
    with Worker(runtime).serving(celery):
        service = CeleryWorker(app=celery, hostname=name, pool="gevent", quiet=True, **options)
        service.start()
    sys.exit(service.exitcode)


@click.command()
def beat() -> None:
    """Schedule the reaper and the retention sweep."""
    from tasks.celery_app import create_celery
    from tasks.runtime import Runtime

    _prepare()
    create_celery(Runtime(settings()).link).Beat(quiet=True, redirect_stdouts=False).run()


@click.command()
def sweep() -> None:
    """Reap, fire schedules and sweep once, then exit."""
    from models.storage import migrations
    from tasks.admitting import Admitting
    from tasks.firing import Firings
    from tasks.fitness import Fitness
    from tasks.runtime import Runtime, running
    from tasks.telemetry import logs
    from tasks.telemetry.presence import Presence
    from tasks.upkeep import Upkeep

    logs.configure(settings().log_level)
    with running(runtime := Runtime(settings())):
        migrations.require_current(runtime.db)
        upkeep = Upkeep(runtime, firings := Firings(runtime, Admitting(runtime, Fitness(runtime))))
        attended, erased = upkeep.reap(), upkeep.sweep()
        due = firings.fire_due(FIRING_SECONDS)
        upkeep.post()
        upkeep.erase_tenants()
        Presence(runtime.link, "sweep").stop()  # sends the metrics
    click.echo(f"Attended to {attended} turns and {due} schedules, and erased {erased} Sessions.")


@click.command()
@host_option
@port_option(5555)
def flower(host: str, port: int) -> None:
    """Serve Flower. Sign in as `turnkeep`, with TURNKEEP_FLOWER_PASSWORD."""
    from tasks.celery_app import create_celery
    from tasks.runtime import Runtime
    from tasks.telemetry import logs

    password = secret.get_secret_value() if (secret := settings().flower_password) else ""
    if not password or "," in password:  # Flower would read a comma as the start of another user
        raise SettingError("TURNKEEP_FLOWER_PASSWORD: must be set, and hold no comma")
    logs.configure(settings().log_level)
    os.environ["FLOWER_BASIC_AUTH"] = f"turnkeep:{password}"
    options = [
        "--tasks-columns=name,args,state,received,runtime,worker",
        "--purge-offline-workers=300",
        "--logging=none",
    ]
    click.echo(f"Flower is at http://{host}:{port}", err=True)
    create_celery(Runtime(settings()).link).start(["flower", f"--address={host}", f"--port={port}", *options])


COMMANDS = [migrate, serve, worker, beat, sweep, flower]
