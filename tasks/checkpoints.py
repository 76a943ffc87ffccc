"""A worker's view of its turn, and its way of writing the next step exactly once."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

import gevent
from msgspec import structs

from models import clocks, lifecycle, store
from models.change import Change
from models.commit import commit
from models.errors import Conflict, Unavailable
from models.records import Failure, Message, State, Turn
from tasks import effects
from tasks.heartbeat import Lease

RELOAD_PAUSE_SECONDS = 0.2
TIMER_SLACK_SECONDS = 0.01  # so that the deadline has surely passed when a timer set for it fires


class Checkpoints:
    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self._keep(loaded := store.load_for_worker(lease.invocation_id))
        self.new_messages = [loaded.last_message]  # in hand, so not worth reading

    @property
    def turn(self) -> Turn:
        assert self.state.turn
        return self.state.turn

    @property
    def is_ours(self) -> bool:
        return self.turn.lease_token == self.lease.token

    def now(self) -> datetime:
        """The database's time. This machine's clock may be wrong; only its stopwatch is used."""
        return self.state.now + timedelta(seconds=time.monotonic() - self._loaded_at)

    def seconds_left(self) -> float:
        deadline = clocks.deadline(self.turn)
        assert deadline
        return max(0, (deadline.at - self.now()).total_seconds()) + TIMER_SLACK_SECONDS

    @contextmanager
    def until_deadline(self) -> Iterator[None]:
        """A wait on the outside world. Raises gevent.Timeout at the deadline, and Stopped if the lease is lost."""
        with self.lease.stoppable(), gevent.Timeout(self.seconds_left()):
            yield

    def fail(self, failure: Failure, *, refused_input: bool = False) -> None:
        self.write(partial(lifecycle.fail, error=failure, refused_input=refused_input))

    def reload(self) -> None:
        """Outlasts an outage of Postgres, because a reply that has been paid for may be in hand."""
        while True:
            try:
                return self._keep(store.load_turn(None, self.lease.invocation_id))
            except Unavailable:
                with self.lease.stoppable():
                    time.sleep(RELOAD_PAUSE_SECONDS)

    def _keep(self, state: State) -> None:
        self.state, self._loaded_at = state, time.monotonic()

    def write(self, transition: Callable[[Change], object]) -> None:
        """Commits a transition, unless the lease has been lost. The first one must be the claim."""
        checkpoint = secrets.token_hex(8)
        for _ in store.tries():
            if self.lease.is_claimed and not self.is_ours:
                return None
            change = Change(structs.replace(self.state, now=self.now()))
            transition(change)
            if not change:
                return None
            change.turn.progress.checkpoint = checkpoint
            try:
                commit(change)
            except (Conflict, Unavailable):
                self.reload()
                if self.turn.progress.checkpoint == checkpoint:  # the connection dropped after the commit landed
                    return effects.announce(change, is_exact=False)
            else:
                self.state = structs.replace(change.after(), now=self.state.now)
                self.new_messages += change.written(Message)
                return effects.announce(change)
