"""Admitting, reading and streaming turns."""

import time
from functools import cache, partial

from flask import Response, request
from marshmallow import ValidationError
from msgspec import structs
from opentelemetry.trace import SpanKind

from app import body, cursors, frames, rate_limits
from app.endpoint import Routes
from app.invocation_stream import InvocationStream
from app.routes import shared
from app.schemas.invocations import API_KEY, CreateInvocation
from app.schemas.queries import InvocationFilters, StreamQuery
from models import admission, clocks, feed, lists, store, views
from models.admission import Admission
from models.codec import Json
from models.errors import Refusal
from models.feed import Position
from models.lists import Page
from models.request import TurnRequest, turn_request
from models.scope import Scope
from tasks import effects, tracing

routes = Routes("Invocations", "Agent turns, from admission to their result.")

KEY_HEADERS = {
    "anthropic": "X-Anthropic-Api-Key",
    "openai": "X-Openai-Api-Key",
    "google": "X-Gemini-Api-Key",
    "xai": "X-Xai-Api-Key",
}
INTERRUPT_WAIT_SECONDS, INTERRUPT_POLL_SECONDS = 10, 0.1


@routes.operation(
    "POST /invocations",
    "create_invocation",
    json=CreateInvocation,
    max_bytes=24 * body.MIB,
    limited=False,  # until it is known not to be a replay
    status=202,
    returns=frames.Acknowledgement,
    events=frames.OfInvocation,
    errors=(404, 409, 429),
)
def create_invocation(scope: Scope, document: Json) -> Response | frames.Acknowledgement:
    """Admit a turn

    Answers once the turn is committed. The same idempotency key and request give the same turn again.
    With `Accept: text/event-stream`, the reply is the turn's stream.
    """
    _take_key_from_header(document)
    asked = turn_request(document)
    if body.size() > body.MIB and not asked.media:
        raise body.too_large(body.MIB)
    with tracing.span("POST /v1/invocations", {}, SpanKind.SERVER, request.environ.get("HTTP_TRACEPARENT")):
        asked.traceparent = tracing.traceparent()
        admitted = _admit(scope, asked)
    turn = admitted.turn
    deadline = clocks.total_deadline(turn, admitted.now)
    ack = frames.Acknowledgement(
        turn.agent_id, turn.session_id, turn.id, turn.status, admitted.change is None, deadline, turn.limits
    )
    if not _prefers_events():
        return ack
    start = Position(0, 0)
    greeting = frames.on_wire(frames.Accepted(*structs.astuple(ack)), cursors.issue(turn.id, start))
    first = feed.as_admitted(admitted.change) if admitted.change else feed.read_turn(scope, turn.id)
    return InvocationStream(scope, first, start, greeting).respond(202, wants_previews=True)


def _prefers_events() -> bool:
    if "event-stream" not in request.environ.get("HTTP_ACCEPT", "").lower():
        return False
    return request.accept_mimetypes["text/event-stream"] >= request.accept_mimetypes["application/json"]


def _take_key_from_header(document: Json) -> None:
    for provider, header in KEY_HEADERS.items():
        if (key := request.environ.get(f"HTTP_{header.upper().replace('-', '_')}")) is None:
            continue
        try:
            API_KEY.deserialize(key)
            if provider != document["spec"]["model"]["provider"]:
                raise ValidationError("is not for the provider of spec.model")
            if "provider_credentials" in document:
                raise ValidationError("cannot be combined with provider_credentials")
        except ValidationError as error:
            raise Refusal("invalid_request", f"{header} {error.messages[0]}.", header=header) from None
        selection = {"provider": provider, "source": "caller_ephemeral", "credential": {"api_key": key}}
        document["provider_credentials"] = [selection]


def _admit(scope: Scope, asked: TurnRequest) -> Admission:
    """Waits, holding nothing, for a turn that `if_active: interrupt` has asked to stop."""
    give_up_at, check_rate = time.monotonic() + INTERRUPT_WAIT_SECONDS, cache(partial(rate_limits.check, scope))
    while True:
        admitted = admission.admit(scope, asked, check_rate)
        if admitted.change:
            effects.announce(admitted.change)
            time.sleep(0)  # the wake-up leaves first, so the worker starts while the reply is written
        if not admitted.is_waiting_for_interrupt:
            return admitted
        if time.monotonic() > give_up_at:
            raise admission.session_is_busy(admitted.turn, interrupt_requested=True)
        time.sleep(INTERRUPT_POLL_SECONDS)


@routes.operation("GET /invocations", "list_invocations", query=InvocationFilters, returns=Page[views.Invocation])
def list_invocations(scope: Scope, query: Json) -> Page[views.Invocation]:
    """List turns, newest first"""
    return cursors.paged(scope, "invocations", shared.normalized(scope, query), partial(lists.turns, scope))


@routes.operation("GET /invocations/<invocation_id>", "get_invocation", returns=views.Invocation)
def get_invocation(scope: Scope, invocation_id: str) -> views.Invocation:
    """Read a turn"""
    return store.with_spec(store.load_turn(scope, invocation_id))


@routes.operation("GET /invocations/<invocation_id>/result", "get_invocation", returns=views.Result)
def get_invocation_result(scope: Scope, invocation_id: str) -> views.Result:
    """Read a turn with its messages and its text"""
    return feed.read_turn(scope, invocation_id).result()


@routes.operation(
    "GET /invocations/<invocation_id>/stream", "get_invocation", query=StreamQuery, events=frames.OfInvocation
)
def stream_invocation(scope: Scope, query: Json, invocation_id: str) -> Response:
    """Follow a turn

    Resumes after `cursor` or `Last-Event-ID`, and ends with `invocation.result`, then `stream.end`.
    """
    found = feed.read_turn(scope, invocation_id)
    stream = InvocationStream(scope, found, shared.resume_position(invocation_id, query))
    return stream.respond(200, wants_previews=query["deltas"])
