"""A worker with a fault put in, to show that the checker can fail: `python -m tests.chaos.sabotage HOW DIR worker`."""

import sys
from contextlib import suppress
from pathlib import Path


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


# Each fault, and the check that must notice it.
SABOTAGES = {"fence": (remove_fence, "ended_once"), "notification": (drop_notification, "notifications_delivered")}

if __name__ == "__main__":
    from gevent import monkey

    monkey.patch_all()  # before the product is imported, as its own command does
    from app.cli import main

    sabotage, _ = SABOTAGES[sys.argv.pop(1)]
    sabotage(Path(sys.argv.pop(1)))
    main()
