"""A worker's view of its turn, and its way of writing the next step exactly once."""

import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

import gevent
from msgspec import structs

from models.domain import deadlines
from models.domain.ledger import Entry
from models.domain.sessions import Session
from models.domain.state import Start, State
from models.domain.tries import Try
from models.domain.turns import Failure, Turn
from models.errors import Conflict, Unavailable
from models.rules import lifecycle
from models.rules.change import TurnChange
from models.storage import ledger, tries
from models.storage.retries import until_committed
from tasks.runtime import Runtime
from tasks.worker.heartbeat import Lease

T = TypeVar("T")

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.1, 1.5  # between tries while Postgres is unavailable
TIMER_SLACK_SECONDS = 0.01  # so that the deadline has surely passed when a timer set for it fires


class Checkpoints:
    _state: State

    def __init__(self, runtime: Runtime, lease: Lease, start: Start | None = None) -> None:
        self._store, self._effects, self.lease = runtime.store, runtime.effects, lease
        self._keep(loaded := start or self._store.load_for_worker(lease.invocation_id))
        self.new_messages = loaded.last_messages  # in hand, so not worth reading
        self.tries: list[Try] = []  # that go with the next commit
        self.entries: list[Entry] = []  # likewise
        self.tenant = loaded.tenant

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
        self._keep(self._outlasting_outages(partial(self._store.load_turn, None, self.lease.invocation_id)))

    def write(self, transition: Callable[[TurnChange], object]) -> None:
        """Commits a transition, unless the lease has been lost. The first one must be the claim."""
        attempt = partial(self._attempt, transition, checkpoint=secrets.token_hex(8))
        self._outlasting_outages(partial(until_committed, attempt))

    def store_tries(self, patience: float = 0) -> None:
        """Those that no commit has taken: before a pause, and once the lease is gone. What fails is kept."""
        give_up_at = time.monotonic() + patience
        while self.entries or self.tries:
            try:
                if self.entries:
                    ledger.enter_alone(self._store.db, self.entries[0])
                else:
                    tries.store_alone(self._store.db, self.tries[0])
                del (self.entries or self.tries)[0]
            except (Conflict, Unavailable):
                if time.monotonic() >= give_up_at:
                    return
                time.sleep(LONGEST_PAUSE_SECONDS)

    def wait_until_writable(self) -> None:
        """Before work that costs money, or has effects, and whose result could not be stored."""
        while self._store.db.write_refusal:
            self._pause(LONGEST_PAUSE_SECONDS)

    def _outlasting_outages(self, statement: Callable[[], T]) -> T:
        """Never gives up, because a reply that has been paid for may be in hand."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                return statement()
            except Unavailable:
                self._pause(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _pause(self, seconds: float) -> None:
        with self.lease.stoppable():
            time.sleep(seconds * random.uniform(0.5, 1))

    def _attempt(self, transition: Callable[[TurnChange], object], checkpoint: str) -> None:
        if self.lease.is_claimed and not self.is_ours:
            return
        whole = self._store.change(structs.replace(self._state, now=self.now()), by=self.lease.token)
        transition(change := whole.of(self.turn))
        if whole.is_empty:
            return
        change.turn.progress.checkpoint = checkpoint
        whole.rows += [*self.tries, *(structs.replace(entry, user_key=self.turn.speaker) for entry in self.entries)]
        try:
            self._store.commit(whole)
        except (Conflict, Unavailable):
            self.reload()
            if self.turn.progress.checkpoint != checkpoint:
                raise
            self._effects.announce(whole, is_exact=False)  # the connection dropped after the commit had landed
        else:
            self._state = structs.replace(change.after(), now=self._state.now)
            self.new_messages += change.new_messages
            self._effects.announce(whole)
        self.tries, self.entries = [], []

    def _keep(self, state: State) -> None:
        self._state, self._loaded_at = state, time.monotonic()
