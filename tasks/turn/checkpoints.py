"""A worker's view of its turn, and its way of writing the next step exactly once."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

import gevent
from msgspec import structs

from models.domain import deadlines
from models.domain.sessions import Session
from models.domain.state import State
from models.domain.turns import Failure, Turn
from models.errors import Conflict, Unavailable
from models.rules import lifecycle
from models.rules.change import TurnChange
from models.storage.retries import until_committed
from tasks.runtime import Runtime
from tasks.worker.heartbeat import Lease

RELOAD_PAUSE_SECONDS = 0.2
TIMER_SLACK_SECONDS = 0.01  # so that the deadline has surely passed when a timer set for it fires


class Checkpoints:
    _state: State

    def __init__(self, runtime: Runtime, lease: Lease) -> None:
        self._store, self._effects, self.lease = runtime.store, runtime.effects, lease
        self._keep(loaded := self._store.load_for_worker(lease.invocation_id))
        self.new_messages = [loaded.last_message]  # in hand, so not worth reading

    @property
    def session(self) -> Session:
        return self._state.session

    @property
    def turn(self) -> Turn:
        return self._state.the_turn

    @property
    def is_ours(self) -> bool:
        return self.turn.lease_token == self.lease.token

    def now(self) -> datetime:
        """The database's time. This machine's clock may be wrong; only its stopwatch is used."""
        return self._state.now + timedelta(seconds=time.monotonic() - self._loaded_at)

    def seconds_left(self) -> float:
        deadline = deadlines.nearest(self.turn)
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
                return self._keep(self._store.load_turn(None, self.lease.invocation_id))
            except Unavailable:
                with self.lease.stoppable():
                    time.sleep(RELOAD_PAUSE_SECONDS)

    def write(self, transition: Callable[[TurnChange], object]) -> None:
        """Commits a transition, unless the lease has been lost. The first one must be the claim."""
        until_committed(partial(self._attempt, transition, checkpoint=secrets.token_hex(8)))

    def _attempt(self, transition: Callable[[TurnChange], object], checkpoint: str) -> None:
        if self.lease.is_claimed and not self.is_ours:
            return
        whole = self._store.change(structs.replace(self._state, now=self.now()), by=self.lease.token)
        transition(change := whole.of(self.turn))
        if whole.is_empty:
            return
        change.turn.progress.checkpoint = checkpoint
        try:
            self._store.commit(whole)
        except (Conflict, Unavailable):
            self.reload()
            if self.turn.progress.checkpoint != checkpoint:
                raise Conflict from None
            self._effects.announce(whole, is_exact=False)  # the connection dropped after the commit had landed
        else:
            self._state = structs.replace(change.after(), now=self._state.now)
            self.new_messages += change.new_messages
            self._effects.announce(whole)

    def _keep(self, state: State) -> None:
        self._state, self._loaded_at = state, time.monotonic()
