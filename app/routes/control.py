"""Answering, steering and stopping a live turn. None of it is rate limited."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec import Struct

from app import cursors
from app.endpoint import Routes
from app.schemas.invocations import NudgeInvocation, SubmitToolResults
from app.schemas.queries import PendingInputFilters
from models import feed, lifecycle, lists, nudges, store, tool_results, views
from models.blocks import ToolResult
from models.change import Change
from models.codec import Json
from models.lists import Page
from models.records import NudgeStatus, State, Status
from models.scope import Scope
from tasks import effects

T = TypeVar("T")

routes = Routes("Control", "Tool results, nudges, interrupts and cancellation.")
control = partial(routes.operation, limited=False)
TURN = "/invocations/<invocation_id>"


class NudgeReceipt(Struct):
    pending_input_id: str
    state: NudgeStatus
    deduped: bool
    after_sequence: int


class ResultsReceipt(Struct):
    invocation_id: str
    session_id: str
    status: Status
    results: list[tool_results.Receipt]
    pending_tool_calls: list[views.PendingToolCall]


def _on_turn(scope: Scope, invocation_id: str, transition: Callable[[Change], T]) -> tuple[State, T]:
    return effects.transact(partial(store.load_turn, scope, invocation_id), transition)


@control(
    f"POST {TURN}/tool-results",
    "submit_tool_results",
    json=SubmitToolResults,
    status=202,
    returns=ResultsReceipt,
    errors=(409,),
)
def submit_host_tool_results(scope: Scope, document: Json, invocation_id: str) -> ResultsReceipt:
    """Answer host tool calls

    The first result for a call wins. The turn runs on when its last call is answered.
    """
    results = [
        ToolResult(given["tool_call_id"], given["content"], given.get("is_error", False))
        for given in document["results"]
    ]

    def submit(change: Change) -> ResultsReceipt:
        receipts = tool_results.submit(change, results, lambda: feed.read_turn(scope, invocation_id).messages)
        turn = change.turn
        return ResultsReceipt(turn.id, turn.session_id, turn.status, receipts, views.pending_tool_calls(turn))

    return _on_turn(scope, invocation_id, submit)[1]


@control(f"POST {TURN}/cancel", "cancel_invocation", returns=views.Invocation)
def cancel_invocation(scope: Scope, invocation_id: str) -> views.Invocation:
    """Stop a turn now, and drop its work from later turns"""
    return store.with_spec(_on_turn(scope, invocation_id, lifecycle.cancel)[0])


@control(f"POST {TURN}/interrupt", "cancel_invocation", returns=views.Invocation)
def interrupt_invocation(scope: Scope, invocation_id: str) -> views.Invocation:
    """Stop a turn at its next seam, and keep its work"""

    def interrupt(change: Change) -> None:
        lifecycle.interrupt(change, store.load_spec(change.turn.spec_id))

    return store.with_spec(_on_turn(scope, invocation_id, interrupt)[0])


@control(
    f"POST {TURN}/nudge", "cancel_invocation", json=NudgeInvocation, status=202, returns=NudgeReceipt, errors=(409,)
)
def nudge_invocation(scope: Scope, document: Json, invocation_id: str) -> NudgeReceipt:
    """Give a live turn more input, for its next seam"""
    key = document.get("idempotency_key")

    def stage(change: Change) -> NudgeReceipt:
        earlier = nudges.find(change, idempotency_key=key) if key else None
        nudge = nudges.stage(change, document["content"], key, earlier)
        after = nudge.message_sequence - 1 if nudge.message_sequence else change.session.sequence
        return NudgeReceipt(nudge.id, nudge.status, earlier is not None, after)

    return _on_turn(scope, invocation_id, stage)[1]


@control(f"GET {TURN}/pending-inputs", "get_invocation", query=PendingInputFilters, returns=Page[views.PendingInput])
def list_pending_inputs(scope: Scope, query: Json, invocation_id: str) -> Page[views.PendingInput]:
    """List a turn's nudges, oldest first"""
    fetch = partial(lists.pending_inputs, store.load_turn(scope, invocation_id))
    return cursors.paged(scope, "pending-inputs", query | {"invocation_id": invocation_id}, fetch)


@control(
    f"POST {TURN}/pending-inputs/<pending_input_id>/cancel",
    "cancel_invocation",
    returns=views.PendingInput,
    errors=(409,),
)
def cancel_pending_input(scope: Scope, invocation_id: str, pending_input_id: str) -> views.PendingInput:
    """Withdraw a nudge that the turn has not taken"""

    def withdraw(change: Change) -> views.PendingInput:
        return views.pending_input(nudges.withdraw(change, nudges.find(change, id=pending_input_id)))

    return _on_turn(scope, invocation_id, withdraw)[1]
