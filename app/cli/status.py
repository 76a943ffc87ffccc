"""`turnkeep status`: is anything wrong?"""

import socket
from collections.abc import Iterator
from typing import NamedTuple

import click

from app.cli.database import opened_database
from models.errors import Unavailable
from models.reads import backlog
from models.settings import settings
from models.storage import migrations
from models.storage.database import Database
from tasks.bus.link import REDIS_ERRORS, Link
from tasks.telemetry import presence
from tasks.telemetry.presence import Process

LONGEST_QUEUE_SECONDS = 60


class Line(NamedTuple):
    subject: str
    finding: str
    is_fine: bool = True


def _postgres(db: Database) -> Iterator[Line]:
    try:
        version = migrations.version(db)
        if migrations.is_behind(version):
            yield Line("schema", f"{version or 'missing'}: run `turnkeep migrate`", False)
            return
        work, ended = backlog.backlog(db), backlog.ended_today(db)
    except Unavailable as error:
        yield Line("postgres", " ".join(str(error).split()), False)
        return
    waited = work.oldest_queued_seconds
    yield Line("schema", str(version))
    yield Line("queue", f"{work.queued} queued, the oldest for {waited:.0f} s", waited < LONGEST_QUEUE_SECONDS)
    yield Line("turns", f"{work.running} running, {work.waiting} waiting, {work.overdue} overdue", not work.overdue)
    yield Line("last day", ", ".join(f"{count} {status}" for status, count in ended.items()) or "no turn ended")
    try:
        db.require_writable()
    except Unavailable as error:
        yield Line("postgres", str(error), False)
    advice = ": see `turnkeep deliveries list`" if work.failed_deliveries else ""
    yield Line("deliveries", f"{work.pending_deliveries} pending, {work.failed_deliveries} failed{advice}", not advice)


def _redis(link: Link, only_here: str | None) -> Iterator[Line]:
    try:
        processes = presence.of_every_installation(link) if only_here else presence.processes(link)
    except REDIS_ERRORS as error:
        yield Line("redis", str(error), False)
        return
    except Unavailable:  # which has its own line
        return
    alive = [process for process in processes if process.is_alive]
    if only_here:
        is_here = any(process.role == only_here and process.host == socket.gethostname() for process in alive)
        yield Line(only_here, f"{'running' if is_here else 'not running'} on this host", is_here)
        return
    workers, apis = ([process.load for process in alive if process.role == role] for role in ("worker", "api"))
    yield Line("api", f"{len(apis)} live, with {sum(apis)} open streams")
    yield Line("workers", f"{len(workers)} live", bool(workers))
    beat = min((process for process in processes if process.role == "beat"), key=lambda one: one.age, default=None)
    yield Line("beat", f"last ran {beat.age:.0f} s ago" if beat else "has not run", bool(beat and beat.is_alive))
    serving = [process for process in alive if process.role != "beat"]
    for process in alive:
        for trouble in (*process.troubles, *(_lacks(process, serving) if process in serving else ())):
            yield Line(process.role, f"on {process.host} {trouble}", False)


def _lacks(process: Process, peers: list[Process]) -> Iterator[str]:
    if any(peer.secret_keys[0] not in process.secret_keys for peer in peers):
        yield "cannot decrypt what another process encrypts: compare their TURNKEEP_SECRET_KEY"
    for provider in sorted({name for peer in peers for name in peer.providers} - set(process.providers)):
        yield f"is not set up for {provider}, though another process is"


@click.command()
@click.option("--here", type=click.Choice(["worker", "beat"]), help="Check only that one runs on this host.")
def status(here: str | None) -> None:
    """Show the installation's health. Exits with 1 if something is wrong."""
    with opened_database() as db:
        lines = [] if here else list(_postgres(db))
        lines += _redis(Link(settings().redis_url, db), here)
    for line in lines:
        click.echo(f"{'ok' if line.is_fine else 'FAIL':4}  {line.subject:10}  {line.finding}")
    if not all(line.is_fine for line in lines):
        raise SystemExit(1)


COMMANDS = [status]
