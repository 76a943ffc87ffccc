"""A Session's messages and their media."""

import base64
from itertools import chain

from flask import Response
from msgspec import Struct

from app.http import body, cursors, openapi
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes.sessions import SESSION
from app.schemas.conversations import MAX_TEXT_BYTES, ImportMessages
from app.schemas.queries import MessageQuery
from models.admission import imports
from models.admission.request import ImportRequest
from models.codec import Json
from models.domain import views
from models.domain.media_headers import IMAGE_TYPES, MIB, PDF, type_of
from models.domain.scope import Scope
from models.errors import invalid
from models.reads import history
from models.reads.lists import Page
from models.storage import media

routes = Routes("Messages", "Reading and importing a Session's messages, and their images and documents.")

# A file is a user's, and may be a script as well as what it claims to be.
INERT = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Content-Disposition": "attachment",
    "Cache-Control": "private, no-store",
}
FILE = openapi.download(*IMAGE_TYPES, PDF)


class ImportedMessages(Struct):
    messages: list[views.Message]


@routes.get(f"{SESSION}/messages")
@routes.requires("list_session_messages")
@routes.arguments(MessageQuery, location="query")
@routes.response(200, Page[views.Message])
def list_session_messages(parts: Parts, scope: Scope, query: Json, session_id: str) -> Page[views.Message]:
    """List a Session's messages

    `current` leaves out replaced turns. `include=reasoning` adds what was previewed of it, as `thinking` blocks.
    """
    session, is_backwards = parts.store.load_session(scope, session_id).session, query["order"] == "desc"
    which: history.Which = "current" if query["current"] else "all"
    binding = [
        scope.id,
        "messages",
        session_id,
        *(word for word in (query["order"], which) if word in ("desc", "current")),
    ]
    start, end = (session.sequence + 1, 1) if is_backwards else (0, session.sequence)
    after = cursors.read(binding, query["cursor"], int) if "cursor" in query else start
    rows = history.page(parts.db, session, after, end, which, query["limit"])
    reached = rows[-1].sequence if rows else end
    has_more = reached != end and (which == "all" or bool(history.page(parts.db, session, reached, end, which, 1)))
    items = [views.message(row, session.agent_id, with_reasoning="include" in query) for row in rows]
    return Page(items, has_more, cursors.issue(binding, reached) if has_more else None)


@routes.post(f"{SESSION}/messages")
@routes.requires("create_invocation")
@routes.arguments(ImportMessages)
@routes.response(201, ImportedMessages)
@routes.refuses("idempotency_conflict", "session_invocation_active", "invocation_not_active")
def add_session_messages(parts: Parts, scope: Scope, asked: ImportRequest, session_id: str) -> ImportedMessages:
    """Add messages, with no model call

    They belong to one completed Invocation. Each tool call needs its result, and gets a new ID.
    """
    if body.size() - asked.media_characters > MAX_TEXT_BYTES:
        raise invalid("", f"holds more than {MAX_TEXT_BYTES // MIB} MiB besides its images and documents")
    return ImportedMessages(imports.import_messages(parts.store, scope, session_id, asked))


@routes.get(f"{SESSION}/media/<digest>")
@routes.requires("list_session_messages")
@routes.doc(responses=FILE)
def get_session_media(parts: Parts, scope: Scope, session_id: str, digest: str) -> Response:
    """Read an image or document, by its block's `digest`"""
    return file_of(parts, parts.store.load_session(scope, session_id).session.id, digest)


def file_of(parts: Parts, session_id: str, digest: str) -> Response:
    pieces = media.pieces(parts.db, session_id, digest)
    first = next(pieces)
    return Response(map(base64.b64decode, chain([first], pieces)), headers=INERT, content_type=type_of(first))
