"""The routes that stock front-end libraries call."""

from flask import Response
from msgspec import Struct

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.schemas.browsers import AgUiRequest, AiSdkRequest, OlderQuery, ResumeQuery
from app.schemas.fields import is_id
from app.streams import sse
from app.ui import cues, telling
from app.ui.acting import Actor
from app.ui.ag_ui import reading as ag_ui
from app.ui.ag_ui.run import Run, snapshot
from app.ui.ai_sdk import reading as ai_sdk
from app.ui.ai_sdk.chunks import HEADERS, AiSdk
from app.ui.ai_sdk.messages import ui_messages
from app.ui.history import History
from app.ui.narrator import Known
from models.codec import Json
from models.domain.state import State
from models.domain.tokens import Token
from models.errors import ErrorCode, not_found
from models.reads import chats, feed
from models.reads.feed import TurnWithMessages

routes = Routes("Front ends", "The AI SDK and AG-UI. These take a client token.")
CHAT = "/ui/ai-sdk/<chat_id>"
CONFLICTS: tuple[ErrorCode, ...] = (
    *("not_found", "idempotency_conflict", "session_invocation_active", "invocation_not_active"),
    *("invocation_not_waiting", "tool_result_expired"),
)


class UiMessages(Struct, omit_defaults=True):
    messages: list[Json]
    live: list[str] = []  # the answers that have not ended
    next_cursor: str | None = None  # for older messages


def _turn_in(parts: Parts, token: Token, chat: State | None, invocation_id: str) -> TurnWithMessages:
    found = feed.read_turn(parts.db, token.scope, invocation_id)
    if not chat or found.session.id != chat.session.id:
        raise not_found("Invocation")
    return found


def _ai_sdk_stream(parts: Parts, token: Token, found: TurnWithMessages, known: Known | None = None) -> Response:
    response = telling.tell(parts, token, found, AiSdk(found.turn.id), known)
    response.headers.update(HEADERS)
    return response


@routes.post("/ui/ai-sdk")
@routes.requires_token()
@routes.arguments(AiSdkRequest)
@routes.streams(200, Json)
@routes.refuses(*CONFLICTS)
def send_ai_sdk_message(parts: Parts, token: Token, body: Json) -> Response:
    """Send, edit or regenerate a message, or answer tool calls

    The reply is a UI message stream. Of the history, only the new message, results and approvals are read.
    """
    outcome, continued = Actor(parts, token, ai_sdk.ask_of(body)).act(), ai_sdk.continued(body)
    named = continued and continued.get("id")
    if isinstance(named, str) and is_id("invk", named) and not outcome.was_answered:
        found = _turn_in(parts, token, outcome.chat, named)
    elif outcome.turn:
        found = feed.read_turn(parts.db, token.scope, outcome.turn.id)
    else:
        raise not_found("answer to continue")
    return _ai_sdk_stream(parts, token, found, ai_sdk.known_of(parts.db, found, continued))


@routes.get(f"{CHAT}/stream")
@routes.requires_token()
@routes.arguments(ResumeQuery, location="query")
@routes.streams(200, Json)
@routes.alt_response(204, description="No answer is live.", success=True)
@routes.refuses("not_found")
def resume_ai_sdk_stream(parts: Parts, token: Token, query: Json, chat_id: str) -> Response:
    """Stream the live answer, from its beginning"""
    chat = chats.find(parts.db, token, chat_id)
    if not (invocation_id := query.get("message_id") or (chat and chat.turn and chat.turn.id)):
        return Response(status=204)
    return _ai_sdk_stream(parts, token, _turn_in(parts, token, chat, invocation_id))


@routes.get(f"{CHAT}/messages")
@routes.requires_token()
@routes.arguments(OlderQuery, location="query")
@routes.response(200, UiMessages)
def list_ai_sdk_messages(parts: Parts, token: Token, query: Json, chat_id: str) -> UiMessages:
    """Read a chat as `UIMessage`s, or its newest part if it is long"""
    if not (chat := chats.find(parts.db, token, chat_id)):
        return UiMessages([])
    history, binding = History(parts.db, token.grant, chat.session), ["older", chat.session.id]
    if "cursor" in query:
        recalled = history.through(cursors.read(binding, query["cursor"], int))
    else:
        (recalled := history.through(chat.session.sequence)).entries += history.in_line()
    # As of the same read as the messages, or one that has just ended would be left half told.
    live = [chat.turn.id, *(chat.session.line or ())] if chat.turn else []
    cursor = cursors.issue(binding, recalled.older_through) if recalled.older_through else None
    return UiMessages(list(ui_messages(recalled.entries, token.grant)), live, cursor)


@routes.post("/ui/ag-ui")
@routes.requires_token()
@routes.arguments(AgUiRequest)
@routes.streams(200, Json)
@routes.refuses(*CONFLICTS)
def run_ag_ui_agent(parts: Parts, token: Token, body: Json) -> Response:
    """Run an AG-UI agent

    A run with nothing new gets a snapshot, and follows the live turn if there is one.
    """
    outcome, ids = Actor(parts, token, ag_ui.ask_of(body)).act(), {name: body[name] for name in ("threadId", "runId")}
    if not outcome.turn:
        session = outcome.chat.session if outcome.chat else None
        history = History(parts.db, token.grant, session) if session else None
        run = Run(ids, history, [snapshot(history, session.sequence if session else 0, ag_ui.reasoning_ids(body))])
        said = telling.on_wire([*run.greeting(), *run.say(cues.Ended("answered"))])
        return Response(said, headers=sse.HEADERS, content_type="text/event-stream")
    found = feed.read_turn(parts.db, token.scope, outcome.turn.id)
    history, turn = History(parts.db, token.grant, found.session), found.turn
    if outcome.is_new or not turn.has_begun:
        return telling.tell(parts, token, found, Run(ids, history, []), None)
    opening = [snapshot(history, found.session.sequence, ag_ui.reasoning_ids(body))]
    return telling.tell(parts, token, found, Run(ids, history, opening), Known(found.session.sequence))
