"""Sessions and their transcripts."""

from functools import partial

from flask import Response
from msgspec import Struct

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import shared
from app.schemas.conversations import ForkSession
from app.schemas.queries import SessionFilters, StreamQuery, TranscriptQuery
from app.schemas.sessions import CreateSession, UpdateSession
from app.streams import frames
from app.streams.contract import ContractEncoder
from app.streams.of_session import TranscriptStream
from app.streams.response import respond
from models.admission import forks, new_sessions
from models.admission.request import ForkRequest, SessionRequest
from models.codec import Json
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import Position
from models.reads import feed, lists
from models.reads.lists import Page
from models.rules.change import Change
from models.rules.metadata import patch_metadata

routes = Routes("Sessions", "Conversations and their transcripts.")
SESSION = "/sessions/<session_id>"


class Transcript(Struct):
    messages: list[views.Message]
    invocation_changes: list[views.InvocationChange]
    has_more: bool
    resume_cursor: str
    next_page_token: str | None


@routes.post("/sessions")
@routes.requires("create_session", rate_limited=False)  # until the body has named the tenant
@routes.arguments(CreateSession)
@routes.response(201, views.Session)
@routes.refuses("rate_limited")
def create_session(parts: Parts, scope: Scope, asked: SessionRequest) -> views.Session:
    """Create a Session with no turn

    With a `session_key` that is taken, returns that Session unchanged.
    """
    parts.gate.rate_limits.check(scope, scope.tenant(asked.tenant_key))
    state = new_sessions.create_session(parts.store, scope, asked)
    return views.session(state.session, state.turn)


@routes.post(f"{SESSION}/fork")
@routes.requires("create_session")
@routes.arguments(ForkSession)
@routes.response(201, views.Session)
@routes.refuses("idempotency_conflict")
def fork_session(parts: Parts, scope: Scope, asked: ForkRequest, session_id: str) -> views.Session:
    """Start a Session from another's history

    The cut moves back to where no tool call is open. Erasing either Session leaves the other whole.
    """
    state = forks.fork_session(parts.store, scope, session_id, asked)
    return views.session(state.session, state.turn)


@routes.get("/sessions")
@routes.requires("list_sessions")
@routes.arguments(SessionFilters, location="query")
@routes.response(200, Page[views.Session])
def list_sessions(parts: Parts, scope: Scope, query: Json) -> Page[views.Session]:
    """List Sessions, newest first"""
    filters = shared.normalized(parts, scope, query)
    return cursors.paged(scope, "sessions", filters, partial(lists.sessions, parts.db, scope))


@routes.get(SESSION)
@routes.requires("get_session")
@routes.response(200, views.Session)
def get_session(parts: Parts, scope: Scope, session_id: str) -> views.Session:
    """Read a Session"""
    state = parts.store.load_session(scope, session_id)
    return views.session(state.session, state.turn)


@routes.patch(SESSION)
@routes.requires("update_session")
@routes.arguments(UpdateSession)
@routes.response(200, views.Session)
def update_session(parts: Parts, scope: Scope, patch: dict[str, str | None], session_id: str) -> views.Session:
    """Merge metadata into a Session

    A string sets a key, null deletes it, and keys that the patch does not name stay.
    """

    def merge(change: Change) -> views.Session:
        patch_metadata(change, patch)
        return views.session(change.session, change.before.turn)

    return parts.effects.transact(partial(parts.store.load_session, scope, session_id), merge)


@routes.delete(SESSION)
@routes.requires("delete_session")
@routes.response(204)
def delete_session(parts: Parts, scope: Scope, session_id: str) -> Response:
    """Erase a Session and everything under it, stopping its turn"""
    parts.effects.erase(scope, session_id)
    return Response(status=204)


@routes.get(f"{SESSION}/transcript")
@routes.requires("get_session_transcript")
@routes.arguments(TranscriptQuery, location="query")
@routes.response(200, Transcript)
def get_session_transcript(parts: Parts, scope: Scope, query: Json, session_id: str) -> Transcript:
    """Read what a Session gained after a cursor

    The first page fixes a cut. Pages of messages come before pages of status changes.
    """
    state, binding = parts.store.load_session(scope, session_id), ["page", session_id]
    if "page_token" in query:
        after, cut = cursors.read(binding, query["page_token"], tuple[Position, Position], "page_token")
    else:
        after, cut = shared.position(session_id, query.get("cursor")), state.session.position
        if "after_sequence" in query:
            after = feed.position_at(parts.db, state.session, query["after_sequence"])
        if "through_sequence" in query:
            cut = feed.position_at(parts.db, state.session, query["through_sequence"])
    messages, changes, reached = feed.page(parts.db, state, after, cut, query["limit"])
    token = cursors.issue(binding, (reached, cut)) if reached.steps < cut.steps else None
    return Transcript(messages, changes, token is not None, cursors.issue(session_id, reached), token)


@routes.get(f"{SESSION}/transcript/stream", parameters=[shared.LAST_EVENT_ID])
@routes.requires("get_session_transcript")
@routes.arguments(StreamQuery, location="query")
@routes.streams(200, frames.OfSession)
def stream_session_transcript(parts: Parts, scope: Scope, query: Json, session_id: str) -> Response:
    """Follow a Session until it has no live turn"""
    parts.store.load_session(scope, session_id)
    stream = TranscriptStream(parts.store, scope, session_id, shared.resume_position(session_id, query))
    return respond(parts.hub, stream, ContractEncoder(session_id), wants_previews=query["deltas"])
