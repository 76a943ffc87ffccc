"""A user's chats and their files, for a browser."""

from flask import Response
from msgspec import Struct

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import messages, shared
from app.routes.control import HANG_UP_SECONDS
from app.schemas.browsers import SignedQuery
from app.schemas.queries import Paging
from app.ui import acting, media_links
from models.codec import Json
from models.domain.blocks import Text
from models.domain.sessions import Session
from models.domain.state import State
from models.domain.tokens import Token
from models.domain.views import Timestamp
from models.errors import not_found
from models.reads import chats, history
from models.reads.lists import Page
from models.storage.queries import Place

routes = Routes("Chats", "A user's chats. These take a client token.")
CHAT = "/ui/chats/<chat_id>"
TITLE_CHARACTERS = 100


class Chat(Struct):
    id: str
    title: str | None  # the beginning of its first message
    created_at: Timestamp
    updated_at: Timestamp


def _find(parts: Parts, token: Token, chat_id: str) -> State:
    if not (chat := chats.find(parts.db, token, chat_id)):
        raise not_found("chat")
    return chat


def _shown(parts: Parts, session: Session) -> Chat:
    first = history.page(parts.db, session, 0, session.sequence, "current", most=1)
    texts = (block.text for message in first for block in message.content if isinstance(block, Text))
    title = " ".join(next(texts, "").lstrip()[:TITLE_CHARACTERS].split())
    return Chat(session.chat_id or "", title or None, session.created_at, session.updated_at)


@routes.get("/ui/chats")
@routes.requires_token()
@routes.arguments(Paging, location="query")
@routes.response(200, Page[Chat])
def list_chats(parts: Parts, token: Token, query: Json) -> Page[Chat]:
    """List the user's chats, newest first"""

    def fetch(_: Json, after: Place | None, limit: int) -> list[Session]:
        return chats.listing(parts.db, token, after, limit)

    whose = {"whose": [token.scope.tenant_key, token.user_key, token.grant.agent_key]}
    page = cursors.paged(token.scope, "chats", query | whose, fetch)
    return Page([_shown(parts, session) for session in page.items], page.has_more, page.next_cursor)


@routes.delete(CHAT)
@routes.requires_token()
@routes.response(204)
@routes.refuses("not_found")
def delete_chat(parts: Parts, token: Token, chat_id: str) -> Response:
    """Erase a chat"""
    parts.effects.erase(token.scope, _find(parts, token, chat_id).session.id)
    return Response(status=204)


@routes.post(f"{CHAT}/stop")
@routes.requires_token(rate_limited=False)
@routes.response(200, Chat)
@routes.refuses("not_found")
def stop_chat(parts: Parts, token: Token, chat_id: str) -> Chat:
    """Stop the answer now, keeping its text, and cancel what is queued"""
    chat = _find(parts, token, chat_id)
    if chat.turn:
        acting.stop(parts, token, chat)
        shared.wait_while(parts, token.scope, chat.turn, lambda turn: turn.is_live, HANG_UP_SECONDS)
    return _shown(parts, chat.session)


@routes.get("/ui/media/<session_id>/<digest>")
@routes.requires_signature()
@routes.arguments(SignedQuery, location="query")
@routes.doc(responses=messages.FILE)
def get_chat_media(parts: Parts, _: None, query: Json, session_id: str, digest: str) -> Response:
    """Read a file, by the link in its message"""
    media_links.check(session_id, digest, query["signature"])
    return messages.file_of(parts, session_id, digest)
