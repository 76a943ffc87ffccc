"""Sessions and their transcripts."""

from functools import partial

from flask import Response
from msgspec import Struct

from app import cursors, frames, rate_limits
from app.endpoint import Routes
from app.routes import shared
from app.schemas.queries import Paging, SessionFilters, StreamQuery, TranscriptQuery
from app.schemas.sessions import CreateSession, UpdateSession
from app.transcript_stream import TranscriptStream
from models import erasure, feed, lists, sessions, store, views
from models.codec import Json
from models.feed import Position
from models.lists import Page
from models.scope import Scope
from tasks import effects

routes = Routes("Sessions", "Conversations, their messages and their transcripts.")
SESSION = "/sessions/<session_id>"


class Transcript(Struct):
    messages: list[views.Message]
    invocation_changes: list[views.InvocationChange]
    has_more: bool
    resume_cursor: str
    next_page_token: str | None


@routes.operation(
    "POST /sessions",
    "create_session",
    json=CreateSession,
    status=201,
    returns=views.Session,
    limited=False,
    errors=(429,),
)
def create_session(scope: Scope, document: Json) -> views.Session:
    """Create a Session with no turn

    With a `session_key` that is taken, returns that Session unchanged.
    """
    rate_limits.check(scope, scope.tenant(document.get("tenant_key")))
    state = sessions.create(scope, document)
    return views.session(state.session, state.turn)


@routes.operation("GET /sessions", "list_sessions", query=SessionFilters, returns=Page[views.Session])
def list_sessions(scope: Scope, query: Json) -> Page[views.Session]:
    """List Sessions, newest first"""
    return cursors.paged(scope, "sessions", shared.normalized(scope, query), partial(lists.sessions, scope))


@routes.operation(f"GET {SESSION}", "get_session", returns=views.Session)
def get_session(scope: Scope, session_id: str) -> views.Session:
    """Read a Session"""
    state = store.load_session(scope, session_id)
    return views.session(state.session, state.turn)


@routes.operation(f"PATCH {SESSION}", "update_session", json=UpdateSession, returns=views.Session)
def update_session(scope: Scope, document: Json, session_id: str) -> views.Session:
    """Merge metadata into a Session

    A string sets a key, null deletes it, and keys that the patch does not name stay.
    """
    load = partial(store.load_session, scope, session_id)
    state, _ = effects.transact(load, partial(sessions.patch_metadata, patch=document["metadata"]))
    return views.session(state.session, state.turn)


@routes.operation(f"DELETE {SESSION}", "delete_session", status=204)
def delete_session(scope: Scope, session_id: str) -> Response:
    """Erase a Session and everything under it, stopping its turn"""
    for _ in store.tries():
        state = store.load_session(scope, session_id)
        if erasure.erase(state.session):
            effects.announce_erasure(state)
            break
    return Response(status=204)


@routes.operation(f"GET {SESSION}/messages", "list_session_messages", query=Paging, returns=Page[views.Message])
def list_session_messages(scope: Scope, query: Json, session_id: str) -> Page[views.Message]:
    """List a Session's messages, oldest first"""
    session, binding = store.load_session(scope, session_id).session, [scope.id, "messages", session_id]
    after = cursors.read(binding, query["cursor"], int) if "cursor" in query else 0
    through = min(session.sequence, after + query["limit"])
    items = [views.message(row, session.agent_id) for row in feed.messages_between(session, after, through)]
    has_more = through < session.sequence
    return Page(items, has_more, cursors.issue(binding, through) if has_more else None)


@routes.operation(f"GET {SESSION}/transcript", "get_session_transcript", query=TranscriptQuery, returns=Transcript)
def get_session_transcript(scope: Scope, query: Json, session_id: str) -> Transcript:
    """Read what a Session gained after a cursor

    The first page fixes a cut. Pages of messages come before pages of status changes.
    """
    state, binding = store.load_session(scope, session_id), ["page", session_id]
    if "page_token" in query:
        after, cut = cursors.read(binding, query["page_token"], tuple[Position, Position], "page_token")
    else:
        after, cut = shared.position(session_id, query.get("cursor")), feed.position(state.session)
    messages, changes, reached = feed.page(state, after, cut, query["limit"])
    token = cursors.issue(binding, (reached, cut)) if reached.steps < cut.steps else None
    return Transcript(messages, changes, token is not None, cursors.issue(session_id, reached), token)


@routes.operation(
    f"GET {SESSION}/transcript/stream", "get_session_transcript", query=StreamQuery, events=frames.OfSession
)
def stream_session_transcript(scope: Scope, query: Json, session_id: str) -> Response:
    """Follow a Session until it has no live turn"""
    store.load_session(scope, session_id)
    stream = TranscriptStream(scope, session_id, shared.resume_position(session_id, query))
    return stream.respond(200, wants_previews=query["deltas"])
