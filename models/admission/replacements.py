"""Taking turns back: what an admission with `replaces` reads and does, and a chat's Stop."""

from itertools import chain

from models.domain.blocks import InputBlock, Reminder
from models.domain.sessions import Message, Session
from models.domain.turns import NO_MODEL, Turn
from models.errors import invalid
from models.reads import history
from models.rules import lifecycle, replacing
from models.rules.change import Change, TurnChange
from models.storage.database import Database
from models.storage.store import Store


def input_of(db: Database, session: Session, turn: Turn) -> list[InputBlock]:
    if turn.progress.queued_input:
        return turn.progress.queued_input
    last = turn.last_sequence if turn.provider == NO_MODEL else turn.first_sequence
    asked = history.page(db, session, turn.first_sequence - 1, last, "user", most=2)
    if [message.sequence for message in asked] != [turn.first_sequence]:
        raise invalid("/input", "is required, since the turn to replace was imported and is not one exchange")
    return [block for block in asked[0].content if isinstance(block, InputBlock)]


def replace(store: Store, change: Change, target: Turn, by: str) -> list[Reminder]:
    """Returns what the model must be told. What is read here is covered by the commit's guard."""
    session, head, in_line = change.before.session, change.before.turn, change.session.line or []
    if not target.has_begun:  # those ahead of it stay
        replacing.cancel([_loaded(store, change, one) for one in in_line[in_line.index(target.id) :]], by)
        return []
    live = [change.of(head), *(_loaded(store, change, one) for one in in_line)] if head else []
    replacing.cancel(live, by)
    turns = history.count_turns(store.db, session, target.first_sequence, session.sequence, "current")
    replacing.leave_out(change, target.first_sequence, by, ended_turns=turns - bool(head))
    # Back to the last message that stays, since the target's own note, of what it replaced, leaves with it.
    stays = history.last_before(store.db, session, target.first_sequence, "current")
    stored = history.walk(store.db, session, session.sequence + 1, stays.sequence + 1 if stays else 1, "tool_calls")
    return replacing.note_of_calls(chain(reversed(change.written(Message)), stored))


def _loaded(store: Store, change: Change, invocation_id: str) -> TurnChange:
    state = store.load_turn(None, invocation_id)
    part = change.of(state.the_turn)
    part.nudges = state.nudges
    return part


def stop_all(store: Store, change: Change) -> None:
    """Hangs up on the head, and cancels all that is in line behind it."""
    if head := change.before.turn:
        change.next_turn, stopping = None, change.of(head)
        for invocation_id in list(change.session.line or ()):
            lifecycle.cancel(_loaded(store, change, invocation_id))
        lifecycle.interrupt(stopping, store.spec(head), immediate=True)
