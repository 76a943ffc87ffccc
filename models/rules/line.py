"""The turns that wait behind a Session's head. Nothing looks at one until the commit that ends the turn before it."""

from models.domain.blocks import InputBlock
from models.domain.turns import Turn
from models.errors import Refusal
from models.rules import clocks
from models.rules.change import Change, TurnChange

MAX_IN_LINE = 32


def session_is_busy(head: Turn, message: str = "a turn that has not ended", **details: object) -> Refusal:
    about = {"invocation_id": head.id, "status": head.shown_status}
    return Refusal("session_invocation_active", f"This Session already has {message}.", **about, **details)


def join(change: TurnChange, content: list[InputBlock], *, at_the_front: bool = False) -> None:
    """One place is kept for a turn at the front, so that a full line can still be interrupted."""
    session, turn, ahead = change.session, change.turn, change.session.line or []
    if len(ahead) >= MAX_IN_LINE + at_the_front:
        head = change.whole.before.the_turn
        raise session_is_busy(head, f"{MAX_IN_LINE} queued turns", reason="queue_full", limit=MAX_IN_LINE)
    session.line = [turn.id, *ahead] if at_the_front else [*ahead, turn.id]
    turn.progress.queued_input = content
    turn.first_sequence, turn.last_sequence = session.sequence + 1, session.sequence  # none yet
    change.move_to("in_line")


def leave(change: TurnChange) -> None:
    change.session.line = [other for other in change.session.line or () if other != change.turn.id] or None


def begin_next(whole: Change) -> None:
    """Its input joins the transcript and its clocks start. Callers know it as `queued` already."""
    if not whole.next_turn:
        return
    change, whole.next_turn = whole.of(whole.next_turn), None
    turn = change.turn
    leave(change)
    turn.first_sequence = change.append("user", turn.progress.queued_input or ()).sequence
    clocks.stop_clocks(turn, change.now)
    turn.status, turn.progress.queued_input = "queued", None
    change.ask_for_attention()
