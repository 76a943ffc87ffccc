"""What follows a commit: wake-ups for workers, and word to open streams."""

import zlib
from collections.abc import Callable
from typing import TypeVar

from msgspec import Raw

from models import store, views
from models.change import Change
from models.codec import encode
from models.feed import position
from models.records import Delivery, Message, State, Transition, Turn
from tasks import observe, wake_ups
from tasks.bus import sender
from tasks.signals import ERASED, Notice, Update

T = TypeVar("T")

MAX_UPDATE_BYTES = 64 * 1024


def transact(load: Callable[[], State], transition: Callable[[Change], T]) -> tuple[State, T]:
    """Runs a transition to its commit and its effects. Returns the state after it, and what it returned."""
    change, outcome = store.transact(load, transition)
    announce(change)
    return change.after(), outcome


def announce(change: Change, *, is_exact: bool = True) -> None:
    """`is_exact` is false if some version of this Change landed, but perhaps not this one."""
    observe.committed(change)
    before = change.before.turn
    if before and (after := position(change.before.session)) != (to := position(change.session)):
        messages = [views.message(message, change.session.agent_id) for message in change.written(Message)]
        turns = [views.invocation(turn) for turn in change.turns]
        update = encode(Update(after, to, turns, messages, change.written(Transition)))
        notice = Notice(change.session.id, to.steps)
        if is_exact and len(update) <= MAX_UPDATE_BYTES:
            notice.update = Raw(update)
        sender().signal(notice)
    if before and before.lease_token and change.loaded_turn and _was_taken_away(before, change.loaded_turn):
        sender().stop(before.lease_token)
    for turn in change.turns:
        if turn.status == "queued" and turn != before:
            wake_turn(turn.id, lane(turn.app_id + turn.tenant_key))
    for delivery in change.written(Delivery):
        wake_delivery(delivery.id, delivery.url)


def _was_taken_away(before: Turn, after: Turn) -> bool:
    """A worker that gives up its own lease writes a checkpoint as it does."""
    return after.lease_token is None and after.progress.checkpoint == before.progress.checkpoint


def announce_erasure(state: State) -> None:
    sender().signal(Notice(state.session.id, ERASED))
    if state.turn and state.turn.lease_token:
        sender().stop(state.turn.lease_token)


def lane(name: str) -> str:
    """Groups tasks for fair shares, without putting a tenant's key or an endpoint's URL in a message."""
    return f"{zlib.crc32(name.encode()):08x}"


def wake_turn(invocation_id: str, lane: str) -> None:
    sender().wake(wake_ups.RUN_SEGMENT, invocation_id, lane)


def wake_delivery(delivery_id: str, url: str) -> None:
    sender().wake(wake_ups.DELIVER, delivery_id, lane(url))
