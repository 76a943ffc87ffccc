"""A worker with faults put in, to show that the checker can fail: `python -m tests.chaos.sabotage HOW DIR worker`."""

import sys
from contextlib import suppress
from pathlib import Path

from msgspec import structs


def remove_fence(_):
    """A worker that has lost its turn is not stopped, and writes its step all the same."""
    from tasks.turn.checkpoints import Checkpoints
    from tasks.worker.heartbeat import Lease

    write, holds_token, writing = Checkpoints.write, Checkpoints.is_ours.fget, set()

    def write_regardless(checkpoints, transition):
        writing.add(checkpoints)
        try:
            write(checkpoints, transition)
        finally:
            writing.remove(checkpoints)

    Checkpoints.write = write_regardless
    Checkpoints.is_ours = property(lambda checkpoints: checkpoints in writing or holds_token(checkpoints))
    Lease.stop = lambda lease: None


def drop_notification(directory):
    """The run's first notification counts as sent, but never is, whichever worker takes it."""
    from tasks.deliver import Deliveries

    post, chosen = Deliveries._post, directory / "dropped-notification"

    def post_all_but_one(deliveries, attempt):
        if not attempt.tool_call_id:
            with suppress(FileExistsError):
                chosen.symlink_to(attempt.id)  # atomic, so that the workers agree
            if chosen.readlink().name == attempt.id:
                return None
        return post(deliveries, attempt)

    Deliveries._post = post_all_but_one


def _is_the_first(directory, what):
    """Among all the workers."""
    with suppress(FileExistsError):
        (directory / what).mkdir()
        return True
    return False


def leave_orphans(_):
    from tasks.relay import Relays

    Relays._end = lambda *_: None


def start_children_twice(_):
    """Each admission of a child is followed by one that is not on record."""
    from tasks.admitting import Admitting

    admit = Admitting.admit

    def admit_again(admitting, occasion, *more):
        admitted = admit(admitting, occasion, *more)
        if occasion.parent:
            admit(admitting, structs.replace(occasion, record=bool), *more)
        return admitted

    Admitting.admit = admit_again


def fire_twice(directory):
    """The first firing of each kind admits its turn and forgets that it has."""
    from models.storage import schedules

    record = schedules.record

    def record_but_the_first(db, due, *more, **options):
        if not _is_the_first(directory, f"forgotten-firing-{bool(due.timing.cron)}"):
            record(db, due, *more, **options)

    schedules.record = record_but_the_first


def mix_up_pages(_):
    """A worker gives every fetch the page of its first."""
    from tasks.tools.fetch import Fetcher

    fetch, first = Fetcher.fetch, {}
    Fetcher.fetch = lambda fetcher, url: fetch(fetcher, first.setdefault("url", url))


def repeat_mcp_calls(_):
    """As a client would that took a slow answer for a lost one."""
    from tasks.tools.mcp.servers import McpServers

    call = McpServers.call
    McpServers.call = lambda *arguments: call(*arguments) and call(*arguments)


def keep_erased_specs(_):
    from sqlalchemy import true

    from models.storage import erasure

    erasure._is_used = true()


# Each fault, and the check that must notice it.
SABOTAGES = {
    "fence": (remove_fence, "ended_once"),
    "notification": (drop_notification, "notifications_delivered"),
    "orphans": (leave_orphans, "no_orphans"),
    "twins": (start_children_twice, "children_started_and_heard_once"),
    "firing": (fire_twice, "fired_once"),
    "pages": (mix_up_pages, "worker_tools_answered"),
    "mcp": (repeat_mcp_calls, "unsafe_calls_ran_once"),
    "erasure": (keep_erased_specs, "erased_for_good"),
}

if __name__ == "__main__":
    from gevent import monkey

    monkey.patch_all()  # before the product is imported, as its own command does
    from app.cli import main

    names, directory = sys.argv.pop(1), Path(sys.argv.pop(1))
    for name in names.split(","):
        SABOTAGES[name][0](directory)
    main()
