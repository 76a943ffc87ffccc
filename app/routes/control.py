"""Steering and stopping a live turn. None of it is rate limited."""

from functools import partial

from msgspec import Struct

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import shared
from app.schemas.invocations import InterruptInvocation, NudgeInvocation, NudgeRequest
from app.schemas.queries import PendingInputFilters
from models.codec import Json
from models.domain import views
from models.domain.scope import Scope
from models.domain.turns import NudgeStatus, Turn
from models.reads import lists
from models.reads.lists import Page
from models.rules import lifecycle, nudges
from models.rules.change import TurnChange

routes = Routes("Control", "Nudges, interrupts and cancellation.")
TURN = "/invocations/<invocation_id>"
HANG_UP_SECONDS = 2


class NudgeReceipt(Struct):
    pending_input_id: str
    state: NudgeStatus
    deduped: bool
    after_sequence: int


@routes.post(f"{TURN}/cancel")
@routes.requires("cancel_invocation", rate_limited=False)
@routes.response(200, views.Invocation)
def cancel_invocation(parts: Parts, scope: Scope, invocation_id: str) -> views.Invocation:
    """Stop a turn now, and drop its work from later turns"""

    def cancel(change: TurnChange) -> Turn:
        lifecycle.cancel(change)
        return change.turn

    return shared.with_spec(parts, parts.effects.on_turn(scope, invocation_id, cancel))


@routes.post(f"{TURN}/interrupt")
@routes.requires("cancel_invocation", rate_limited=False)
@routes.arguments(InterruptInvocation, required=False)
@routes.response(200, views.Invocation)
def interrupt_invocation(parts: Parts, scope: Scope, asked: Json, invocation_id: str) -> views.Invocation:
    """Stop a turn, and keep its work

    It stops at its next seam or, if `immediate`, now, with the text so far as a message.
    """

    def interrupt(change: TurnChange) -> Turn:
        lifecycle.interrupt(change, parts.store.spec(change.turn), immediate=asked["immediate"])
        return change.turn

    turn = parts.effects.on_turn(scope, invocation_id, interrupt)
    if asked["immediate"]:  # so that the caller's next message finds the Session free
        turn = shared.wait_while(parts, scope, turn, lambda turn: turn.is_live, HANG_UP_SECONDS)
    return shared.with_spec(parts, turn)


@routes.post(f"{TURN}/nudge")
@routes.requires("cancel_invocation", rate_limited=False)
@routes.arguments(NudgeInvocation)
@routes.response(202, NudgeReceipt)
@routes.refuses("idempotency_conflict", "invocation_not_active", "nudge_queue_full")
def nudge_invocation(parts: Parts, scope: Scope, asked: NudgeRequest, invocation_id: str) -> NudgeReceipt:
    """Give a live turn more input, for its next seam"""
    key = asked.idempotency_key

    def stage(change: TurnChange) -> NudgeReceipt:
        earlier = parts.store.nudge(change.turn, idempotency_key=key) if key else None
        nudge = nudges.stage(change, asked.content, key, earlier)
        after = nudge.message_sequence - 1 if nudge.message_sequence else change.session.sequence
        return NudgeReceipt(nudge.id, nudge.status, earlier is not None, after)

    return parts.effects.on_turn(scope, invocation_id, stage)


@routes.get(f"{TURN}/pending-inputs")
@routes.requires("get_invocation", rate_limited=False)
@routes.arguments(PendingInputFilters, location="query")
@routes.response(200, Page[views.PendingInput])
def list_pending_inputs(parts: Parts, scope: Scope, query: Json, invocation_id: str) -> Page[views.PendingInput]:
    """List a turn's nudges, oldest first"""
    fetch = partial(lists.pending_inputs, parts.db, parts.store.load_turn(scope, invocation_id))
    return cursors.paged(scope, "pending-inputs", query | {"invocation_id": invocation_id}, fetch)


@routes.post(f"{TURN}/pending-inputs/<pending_input_id>/cancel")
@routes.requires("cancel_invocation", rate_limited=False)
@routes.response(200, views.PendingInput)
@routes.refuses("pending_input_settled")
def cancel_pending_input(parts: Parts, scope: Scope, invocation_id: str, pending_input_id: str) -> views.PendingInput:
    """Withdraw a nudge that the turn has not taken"""

    def withdraw(change: TurnChange) -> views.PendingInput:
        return views.pending_input(nudges.withdraw(change, parts.store.nudge(change.turn, id=pending_input_id)))

    return parts.effects.on_turn(scope, invocation_id, withdraw)
