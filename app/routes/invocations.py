"""Admitting, reading and streaming turns."""

import time
from functools import cache, partial

from flask import Response, request
from opentelemetry.trace import SpanKind

from app.http import body, cursors, openapi
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import key_headers, shared
from app.schemas.invocations import CreateInvocation
from app.schemas.queries import InvocationFilters, StreamQuery
from app.streams import events, frames, long_results
from app.streams.contract import ContractEncoder
from app.streams.of_invocation import InvocationStream
from app.streams.response import respond
from models.admission.admit import Admission
from models.admission.request import TurnRequest
from models.codec import Json
from models.domain import deadlines, views
from models.domain.media_headers import MIB
from models.domain.scope import Scope
from models.domain.sessions import START
from models.reads import feed, lists
from models.reads.lists import Page
from models.rules.line import session_is_busy
from tasks.telemetry import tracing

routes = Routes("Invocations", "Agent turns, from admission to their result.")

INTERRUPT_WAIT_SECONDS, INTERRUPT_POLL_SECONDS = 10, 0.1
ADMISSION_HEADERS = [
    *key_headers.DOCUMENTED,
    openapi.header("traceparent", "The W3C trace that the turn's spans join."),
]


@routes.post("/invocations")
@routes.requires("create_invocation", rate_limited=False)  # until it is known not to be a replay
@routes.arguments(CreateInvocation)
@routes.response(202, views.Acknowledgement)
@routes.streams(202, frames.OfInvocation)
@routes.refuses(
    "not_found", "idempotency_conflict", "session_invocation_active", "invocation_not_active", "rate_limited"
)
@routes.doc(parameters=ADMISSION_HEADERS)
def create_invocation(parts: Parts, scope: Scope, asked: TurnRequest) -> Response | views.Acknowledgement:
    """Admit a turn

    Answers once the turn is committed. The same idempotency key and request give the same turn again.
    With `Accept: text/event-stream`, the reply is the turn's stream.
    """
    asked.credentials += key_headers.selections(asked)
    if body.size() > MIB and not asked.media:
        raise body.too_large(MIB)
    shared.require_sound_schemas(parts, scope, asked.spec)
    with tracing.span("POST /v1/invocations", {}, SpanKind.SERVER, request.environ.get("HTTP_TRACEPARENT")):
        asked.traceparent = tracing.traceparent()
        admitted = _admit(parts, scope, asked)
    turn = admitted.turn
    if admitted.change and asked.if_active == "interrupt":  # with a queue, it is admitted first, at the front
        with body.set_aside():
            shared.wait_while(parts, scope, turn, lambda turn: turn.status == "in_line", INTERRUPT_WAIT_SECONDS)
    acknowledgement = views.Acknowledgement(
        agent_id=turn.agent_id,
        session_id=turn.session_id,
        invocation_id=turn.id,
        status=turn.shown_status,
        deduplicated=admitted.change is None,
        deadline_at=deadlines.total(turn, admitted.now),
        limits=turn.limits,
    )
    if not _prefers_events():
        if admitted.change and parts.hub.is_linked and not admitted.change.whole.before.turn:
            parts.hub.admitted.keep(scope, feed.as_admitted(admitted.change))
        return acknowledgement
    first = feed.as_admitted(admitted.change) if admitted.change else feed.read_turn(parts.db, scope, turn.id)
    stream = InvocationStream(parts.store, scope, first, START)
    stream.events.insert(0, events.Admitted(acknowledgement))
    return respond(parts.hub, stream, ContractEncoder(turn.session_id, turn.id), status=202)


def _prefers_events() -> bool:
    if "event-stream" not in request.environ.get("HTTP_ACCEPT", "").lower():
        return False
    return request.accept_mimetypes["text/event-stream"] >= request.accept_mimetypes["application/json"]


def _admit(parts: Parts, scope: Scope, asked: TurnRequest) -> Admission:
    """Waits for a turn that `if_active: interrupt` has asked to stop."""
    give_up_at = time.monotonic() + INTERRUPT_WAIT_SECONDS
    check_rate_once = cache(partial(parts.gate.rate_limits.check, scope))
    while True:
        admitted = parts.admit(scope, asked, check_rate_once)
        if not admitted.is_waiting_for_interrupt:
            return admitted
        if time.monotonic() > give_up_at:
            raise session_is_busy(admitted.turn, interrupt_requested=True)
        with body.set_aside():
            time.sleep(INTERRUPT_POLL_SECONDS)


@routes.get("/invocations")
@routes.requires("list_invocations")
@routes.arguments(InvocationFilters, location="query")
@routes.response(200, Page[views.Invocation])
def list_invocations(parts: Parts, scope: Scope, query: Json) -> Page[views.Invocation]:
    """List turns, newest first"""
    filters = shared.normalized(parts, scope, query)
    return cursors.paged(scope, "invocations", filters, partial(lists.turns, parts.db, scope))


@routes.get("/invocations/<invocation_id>")
@routes.requires("get_invocation")
@routes.response(200, views.Invocation)
def get_invocation(parts: Parts, scope: Scope, invocation_id: str) -> views.Invocation:
    """Read a turn"""
    return shared.with_spec(parts, parts.store.load_turn(scope, invocation_id).the_turn)


@routes.get("/invocations/<invocation_id>/result")
@routes.requires("get_invocation")
@routes.response(200, views.Result)
def get_invocation_result(parts: Parts, scope: Scope, invocation_id: str) -> Response | views.Result:
    """Read a turn with its messages and its text"""
    found = feed.read_turn(parts.db, scope, invocation_id)
    if found.has_more:
        return Response(long_results.as_json(parts.store, found.session, found.turn), content_type="application/json")
    return found.result(parts.store.spec_as_sent(found.turn.spec_id))


@routes.get("/invocations/<invocation_id>/stream", parameters=[shared.LAST_EVENT_ID])
@routes.requires("get_invocation")
@routes.arguments(StreamQuery, location="query")
@routes.streams(200, frames.OfInvocation)
def stream_invocation(parts: Parts, scope: Scope, query: Json, invocation_id: str) -> Response:
    """Follow a turn

    Resumes after `cursor` or `Last-Event-ID`, and ends with `invocation.result`, then `stream.end`.
    """
    after = shared.resume_position(invocation_id, query)
    found = parts.hub.admitted.take(scope, invocation_id) if after == START else None
    found = found or feed.read_turn(parts.db, scope, invocation_id)
    stream = InvocationStream(parts.store, scope, found, after)
    return respond(parts.hub, stream, ContractEncoder(found.session.id, invocation_id), wants_previews=query["deltas"])
