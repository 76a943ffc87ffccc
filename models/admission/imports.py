"""Adding messages to a Session with no model call."""

from functools import partial

import sqlalchemy as sa
from msgspec import structs, to_builtins

from models.admission import replacements, replays
from models.admission.lookup import spec_digest
from models.admission.request import ImportRequest
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import Message
from models.domain.spec import SpecSnapshot
from models.domain.state import State
from models.domain.turns import NO_MODEL, Limits, Progress, Turn
from models.errors import Refusal, invalid
from models.ids import new_id
from models.reads import feed
from models.rules import importing, line, replacing
from models.rules.change import Change
from models.rules.importing import Given
from models.storage.queries import Prepared, text, whole
from models.storage.retries import until_committed
from models.storage.store import Store, visible, with_live_turn
from models.storage.tables import agents, invocations, sessions, specs

SPEC = {"model": {"provider": NO_MODEL, "id": NO_MODEL}}
LIMITS = Limits(total_timeout_seconds=1, active_timeout_seconds=1, waiting_timeout_seconds=None, max_iterations=1)


class Found(State, kw_only=True):
    agent_key: str | None
    spec_id: str | None
    replayed: Turn | None


_of_session = invocations.c.agent_id == sessions.c.agent_id, invocations.c.tenant_key == sessions.c.tenant_key
_FIND = Prepared(
    with_live_turn.where(sessions.c.id == text("id")).add_columns(
        sa.select(agents.c.agent_key).where(agents.c.id == sessions.c.agent_id).label("agent_key"),
        sa.select(specs.c.id).where(specs.c.digest == text("digest")).label("spec_id"),
        whole(invocations, "replayed", invocations.c.idempotency_key == text("key"), *_of_session),
    ),
    Found,
)


def import_messages(store: Store, scope: Scope, session_id: str, request: ImportRequest) -> list[views.Message]:
    material = {f"/messages/{index}": to_builtins(message) for index, message in enumerate(request.messages)}
    fingerprint = replays.fingerprint_of({"/messages": replays.fingerprint_of(material), "/replaces": request.replaces})
    messages = importing.with_our_call_ids(request.messages)
    return until_committed(partial(_attempt, store, scope, session_id, request, messages, fingerprint))


def _attempt(
    store: Store,
    scope: Scope,
    session_id: str,
    request: ImportRequest,
    messages: list[Given],
    fingerprint: dict[str, str],
) -> list[views.Message]:
    key, digest = (
        f"{session_id}/{request.idempotency_key}",
        spec_digest(scope.app_id, SPEC),
    )  # a key is the Session's own
    found = visible(store.db.first(_FIND, id=session_id, key=key, digest=digest), scope, "Session")
    if found.replayed:
        replays.require_same(fingerprint, found.replayed.fingerprint)
        pages = feed.pages_of_turn(store.db, found.session, found.replayed)
        return [views.message(message, found.session.agent_id) for page in pages for message in page]
    if found.turn:
        raise line.session_is_busy(found.turn)
    change = store.change(found)
    turn = _new_turn(change, found, key, fingerprint)
    if not found.spec_id:
        change.rows.append(SpecSnapshot(turn.spec_id, scope.app_id, digest, SPEC))
    if request.replaces:
        messages = _in_place_of(store, change, store.load_turn(scope, request.replaces).the_turn, turn, messages)
    change.media = request.media
    importing.add(change.of_new(turn), messages)
    store.commit(change)
    return [views.message(message, turn.agent_id) for message in change.written(Message)]


def _in_place_of(store: Store, change: Change, target: Turn, turn: Turn, messages: list[Given]) -> list[Given]:
    if target.session_id != turn.session_id:
        raise invalid("/replaces", "is not a turn of this Session")
    if messages[0].role != "user":
        raise invalid("/messages/0/role", "must be user, with `replaces`")
    replacing.check(target)
    notes = replacements.replace(store, change, target, turn.id)
    return [structs.replace(messages[0], content=[*notes, *messages[0].content]), *messages[1:]]


def _new_turn(change: Change, found: Found, key: str, fingerprint: dict[str, str]) -> Turn:
    session, now = change.session, change.now
    if not (session.agent_id and found.agent_key):
        message = "This Session has no Agent. Create it with an `agent_key` to add messages before its first turn."
        raise Refusal("invalid_request", message, reason="session_has_no_agent")
    return Turn(
        id=new_id("invk"),
        session_id=session.id,
        app_id=session.app_id,
        tenant_key=session.tenant_key,
        user_key=session.user_key,
        agent_id=session.agent_id,
        agent_key=found.agent_key,
        idempotency_key=key,
        fingerprint=fingerprint,
        spec_id=found.spec_id or new_id("spec"),
        provider=NO_MODEL,
        model=NO_MODEL,
        limits=LIMITS,
        key_source="platform",
        progress=Progress(since=now),
        deadline_at=now,
        created_at=now,
        updated_at=now,
    )
