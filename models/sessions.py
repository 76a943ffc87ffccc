"""Creating a Session and changing its metadata."""

from datetime import datetime, timedelta

import sqlalchemy as sa
from msgspec import Struct

from models import db, store
from models.change import Change
from models.codec import Json
from models.commit import commit
from models.errors import Conflict, invalid
from models.ids import new_id
from models.records import DEFAULT_TENANT, Agent, Session, State
from models.scope import Scope
from models.tables import agents, sessions

MAX_METADATA_KEYS = 16

AGENT_ID = (
    sa.select(agents.c.id)
    .where(agents.c.agent_key == db.text("agent_key"), agents.c.app_id == db.text("app_id"))
    .scalar_subquery()
)


class Found(Struct):
    now: datetime
    agent_id: str | None
    session_id: str | None


_keyed = sa.select(sessions.c.id).filter_by(
    session_key=db.text("session_key"), agent_id=AGENT_ID, tenant_key=db.text("tenant_key")
)
_FIND = db.Prepared(sa.select(db.NOW.label("now"), AGENT_ID.label("agent_id"), _keyed.label("session_id")), Found)


def new_session(
    app_id: str, tenant_key: str | None, session_key: str | None, user_key: str | None, options: Json, now: datetime
) -> Session:
    ttl = int(options["retention"]["ttl_seconds"]) if "retention" in options else None
    return Session(
        id=new_id("sesn"),
        app_id=app_id,
        tenant_key=tenant_key or DEFAULT_TENANT,
        session_key=session_key,
        user_key=user_key,
        metadata=options.get("metadata") or None,
        ttl_seconds=ttl,
        expires_at=now + timedelta(seconds=ttl) if ttl else None,
        created_at=now,
        updated_at=now,
    )


def create(scope: Scope, body: Json) -> State:
    """A Session with no turn; for a key that is taken, the Session that has it."""
    tenant_key = scope.tenant(body.get("tenant_key")) or DEFAULT_TENANT
    agent_key, session_key, options = body.get("agent_key"), body.get("session_key"), body.get("session_options", {})
    for _ in store.tries():
        [found] = _FIND.all(app_id=scope.app_id, agent_key=agent_key, session_key=session_key, tenant_key=tenant_key)
        if found.session_id:
            return store.load_session(scope, found.session_id)
        session = new_session(scope.app_id, tenant_key, session_key, body.get("user_key"), options, found.now)
        change = Change(State(found.now, session))
        change.session.agent_id = found.agent_id
        if agent_key and not found.agent_id:
            change.session.agent_id = new_id("agnt")
            change.rows.append(Agent(change.session.agent_id, scope.app_id, agent_key, found.now))
        try:
            commit(change)
            break
        except Conflict:
            continue
    return change.after()


def patch_metadata(change: Change, patch: dict[str, str | None]) -> None:
    session = change.session
    merged = {key: value for key, value in {**(session.metadata or {}), **patch}.items() if value is not None}
    if len(merged) > MAX_METADATA_KEYS:
        raise invalid("/metadata", f"would leave the Session with more than {MAX_METADATA_KEYS} keys")
    if merged != (session.metadata or {}):
        session.metadata, session.updated_at = merged or None, change.now
