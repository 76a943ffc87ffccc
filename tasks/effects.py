"""Commits transitions, and does what must follow: wake-ups for workers, and word to open streams."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec import Raw

from models.codec import encode
from models.domain import views
from models.domain.host_calls import Offer
from models.domain.scope import Scope
from models.domain.sessions import Message, Transition
from models.domain.state import State
from models.rules.change import Change, TurnChange
from models.rules.effects import Deliver, Relay, Stop, Wake
from models.storage import erasure
from models.storage.retries import until_committed
from models.storage.store import Store
from tasks.bus import handovers, wake_ups
from tasks.bus.sender import Sender
from tasks.bus.signals import ERASED, Notice, Offered, Update
from tasks.telemetry import observe

T = TypeVar("T")

MAX_UPDATE_BYTES = 64 * 1024


class Effects:
    def __init__(self, store: Store, sender: Sender) -> None:
        self._store, self._sender = store, sender

    def transact(self, load: Callable[[], State], transition: Callable[[Change], T]) -> T:
        """Runs a transition to its commit and its effects. Returns what it returned."""

        def attempt() -> T:
            outcome = transition(change := self._store.change(load()))
            self._store.commit(change)
            self.announce(change)
            return outcome

        return until_committed(attempt)

    def on_turn(self, scope: Scope | None, invocation_id: str, transition: Callable[[TurnChange], T]) -> T:
        load = partial(self._store.load_turn, scope, invocation_id)
        return self.transact(load, lambda change: transition(change.of(change.before.the_turn)))

    def announce(self, change: Change, *, is_exact: bool = True) -> None:
        """`is_exact` is false if some version of this Change landed, but perhaps not this one."""
        observe.committed(change)
        # No stream stays open on a Session that has no live turn.
        if change.before.turn and change.session.position != change.before.session.position:
            self._sender.signal(_notice(change, is_exact))
        for effect in change.effects:
            match effect:
                case Wake(turn):
                    if is_exact and (handover := handovers.of(change, turn)):
                        self._sender.tell_workers(handover)
                    self.wake_turn(turn.id, wake_ups.lane(turn.app_id + turn.tenant_key))
                case Stop(lease_token):
                    self._sender.stop_worker(lease_token)
                case Offer():
                    self._sender.signal(Offered(effect))
                case Deliver(delivery):
                    self.wake_delivery(delivery.id, delivery.url)
                case Relay(parent_id):
                    self.wake_relay(parent_id, change.session.app_id, change.session.tenant_key)

    def erase(self, scope: Scope, session_id: str) -> None:
        self._store.load_session(scope, session_id)
        self.after_erasure(until_committed(partial(erasure.erase, self._store.db, session_id)))

    def after_erasure(self, sessions: list[erasure.Erased]) -> None:
        """Ends their streams, stops their turns' workers, and has every process forget them."""
        for session in sessions:
            self._sender.signal(Notice(session.id, ERASED))
            self._sender.stop_worker(session.id)
            if session.lease_token:
                self._sender.stop_worker(session.lease_token)

    def wake_turn(self, invocation_id: str, lane: str) -> None:
        self._sender.wake(wake_ups.RUN_SEGMENT, invocation_id, lane)

    def wake_delivery(self, delivery_id: str, url: str) -> None:
        self._sender.wake(wake_ups.DELIVER, delivery_id, wake_ups.lane(url))

    def wake_relay(self, parent_id: str, app_id: str, tenant_key: str) -> None:
        self._sender.wake(wake_ups.RELAY, parent_id, wake_ups.lane(app_id + tenant_key))


def _notice(change: Change, is_exact: bool) -> Notice:
    session = change.session
    update = Update(
        after=change.before.session.position,
        to=session.position,
        turns=[views.invocation(one.turn) for one in change.turns],
        messages=[views.message(message, session.agent_id) for message in change.written(Message)],
        transitions=change.written(Transition),
    )
    notice = Notice(session.id, session.position.steps, is_aside=change.is_aside)
    if is_exact and not change.replacement and len(encoded := encode(update)) <= MAX_UPDATE_BYTES:
        notice.update = Raw(encoded)
    return notice
