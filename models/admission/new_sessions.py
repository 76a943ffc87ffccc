"""Creating a Session."""

from datetime import datetime, timedelta

import sqlalchemy as sa
from msgspec import Struct

from models.admission.request import SessionRequest
from models.domain.scope import Scope
from models.domain.sessions import DEFAULT_TENANT, Agent, Chat, Session
from models.domain.state import State
from models.ids import new_id
from models.reads import chats
from models.reads.chats import AGENT_ID
from models.rules.change import Change
from models.storage.queries import NOW, Prepared, text
from models.storage.retries import until_committed
from models.storage.store import Store
from models.storage.tables import sessions


class Existing(Struct):
    now: datetime
    agent_id: str | None
    session_id: str | None


_keyed = sa.select(sessions.c.id).filter_by(
    session_key=text("session_key"), agent_id=AGENT_ID, tenant_key=text("tenant_key")
)
_named = sa.func.coalesce(chats.session_of(text("chat_id")), _keyed.scalar_subquery())
_FIND = Prepared(sa.select(NOW.label("now"), AGENT_ID.label("agent_id"), _named.label("session_id")), Existing)


def new_session(app_id: str, tenant_key: str | None, request: SessionRequest, now: datetime) -> Session:
    options = request.session_options
    ttl = options.retention.ttl_seconds if options.retention else None
    return Session(
        id=new_id("sesn"),
        app_id=app_id,
        tenant_key=tenant_key or DEFAULT_TENANT,
        session_key=request.session_key,
        chat_id=request.chat_id,
        user_key=request.user_key,
        metadata=options.metadata or None,
        ttl_seconds=ttl,
        expires_at=now + timedelta(seconds=ttl) if ttl else None,
        created_at=now,
        updated_at=now,
    )


def bind_agent(change: Change, agent_key: str, known_id: str | None) -> str:
    """Gives the Session its Agent, which is made on first use."""
    session = change.session
    session.agent_id = agent_id = known_id or new_id("agnt")
    if session.version == 0 and session.chat_id and session.user_key:
        change.rows.append(Chat(session.chat_id, agent_id, session.tenant_key, session.user_key, session.id))
    if not known_id:
        change.rows.append(Agent(agent_id, session.app_id, agent_key, change.now))
    return agent_id


def create_session(store: Store, scope: Scope, request: SessionRequest) -> State:
    """A Session with no turn; for a key or a chat ID that is taken, the Session that has it."""
    tenant_key = scope.tenant(request.tenant_key) or DEFAULT_TENANT
    names = {name: getattr(request, name) for name in ("agent_key", "session_key", "user_key", "chat_id")}

    def attempt() -> State:
        [found] = store.db.all(_FIND, app_id=scope.app_id, tenant_key=tenant_key, **names)
        if found.session_id:
            return store.load_session(scope, found.session_id)
        change = store.change(State(found.now, new_session(scope.app_id, tenant_key, request, found.now)))
        if request.agent_key:
            bind_agent(change, request.agent_key, found.agent_id)
        store.commit(change)
        return State(found.now, change.session)

    return until_committed(attempt)
