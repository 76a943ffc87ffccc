"""Leases on host calls, for tool workers. They are not rate limited."""

import time

from flask import request
from msgspec import Struct

from app.http.endpoint import Routes
from app.parts import Parts
from app.schemas.tool_calls import ClaimRequest, ClaimToolCalls, ExtendToolCall
from models.codec import Json
from models.domain import views
from models.domain.host_calls import Terms, Want
from models.domain.scope import Scope
from models.errors import Refusal, not_found
from models.rules import waiting
from models.sockets import has_hung_up
from models.storage import host_calls

routes = Routes("Tool workers", "Claiming host calls, and keeping them.")


class ClaimedCalls(Struct):
    items: list[views.ClaimedCall]


class Lease(Struct):
    id: str
    attempt: int
    lease_expires_at: views.Timestamp


@routes.post("/tool-calls/claim")
@routes.requires("submit_tool_results", rate_limited=False)
@routes.arguments(ClaimToolCalls)
@routes.response(200, ClaimedCalls)
@routes.refuses("not_found")
def claim_tool_calls(parts: Parts, scope: Scope, asked: ClaimRequest) -> ClaimedCalls:
    """Lease pending host calls, oldest first

    Waits up to `wait_seconds` for one. A call whose lease runs out goes to the next claim, with a higher `attempt`.
    """
    want, give_up_at = _want(parts, scope, asked), time.monotonic() + asked.wait_seconds
    with parts.hub.claimants.waiting(want) as claimant:
        while True:
            claimant.is_woken.clear()
            known = list(claimant.offers)
            calls = _claim(parts, want, asked.terms)
            for call_id in [*(call.id for call in calls), *(known if len(calls) < asked.terms.limit else ())]:
                claimant.offers.pop(call_id, None)
            if calls or parts.hub.is_closing or not claimant.is_woken.wait(max(0, give_up_at - time.monotonic())):
                return ClaimedCalls(calls)
            parts.gate.authorize("submit_tool_results")  # the key may have been revoked meanwhile
            if (caller := request.environ.get("gunicorn.socket")) and has_hung_up(caller):  # or an attempt is lost
                return ClaimedCalls([])


def _want(parts: Parts, scope: Scope, asked: ClaimRequest) -> Want:
    if asked.agent_key:
        return Want(asked.names, scope.app_id, asked.agent_key, scope.tenant_key, scope.session_id, None)
    turn = parts.store.load_turn(scope, asked.invocation_id or "").the_turn
    if not all(call.is_offered for call in turn.host_calls):  # the last release parked it, after the migration
        parts.effects.on_turn(scope, turn.id, waiting.offer)
    return Want(asked.names, scope.app_id, turn.agent_key, turn.tenant_key, turn.session_id, turn.id)


def _claim(parts: Parts, want: Want, terms: Terms) -> list[views.ClaimedCall]:
    claimed = host_calls.claim(parts.db, want, terms)
    still_open = {call.id: (call, turn) for turn in claimed.turns for call in turn.host_calls}
    if answered := [leased.id for leased in claimed.calls if leased.id not in still_open]:
        host_calls.close(parts.db, answered)  # by a process of the last release, during an upgrade
    return [views.claimed_call(leased, *still_open[leased.id]) for leased in claimed.calls if leased.id in still_open]


@routes.post("/tool-calls/<tool_call_id>/extend")
@routes.requires("submit_tool_results", rate_limited=False)
@routes.arguments(ExtendToolCall)
@routes.response(200, Lease)
@routes.refuses("invocation_not_waiting", "tool_result_expired")
def extend_tool_call(parts: Parts, scope: Scope, asked: Json, tool_call_id: str) -> Lease:
    """Renew a lease, for as long as it was first given"""
    if (renewed := host_calls.extend(parts.db, scope, tool_call_id, asked["attempt"])) and renewed.lease_expires_at:
        return Lease(renewed.id, renewed.attempt, renewed.lease_expires_at)
    if not (call := host_calls.find(parts.db, scope, tool_call_id)):
        raise not_found("tool call")
    if call.is_open:
        raise Refusal("tool_result_expired", "This lease has been lost.", reason="lease_lost")
    raise Refusal(
        "invocation_not_waiting", "This tool call has its result, or its turn has ended.", reason="call_closed"
    )
