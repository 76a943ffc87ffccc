"""The one read that an admission makes."""

import hashlib
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from models import db, sessions, store, tables
from models.codec import Json, encode
from models.provider_keys import IS_CURRENT, StoredKey
from models.records import DEFAULT_TENANT, Nudge, Session, Turn
from models.request import TurnRequest
from models.scope import Scope


class Found(Struct):
    """All that an admission depends on, from one snapshot, so that a racing replay cannot look like a rival."""

    now: datetime
    agent_id: str | None
    spec_id: str | None
    replayed: Turn | None
    stored_keys: list[StoredKey]
    session: Session | None = None
    turn: Turn | None = None
    nudges: list[Nudge] = []


def spec_digest(app_id: str, spec: Json) -> str:
    """Of the exact bytes, since member order reaches the model."""
    return hashlib.sha256(app_id.encode() + encode(spec)).hexdigest()


def load(scope: Scope, request: TurnRequest, tenant_key: str | None) -> Found:
    selector = "session_id" if request.session_id else "session_key" if request.session_key else None
    return _query(selector).all(
        app_id=scope.app_id,
        tenant_key=tenant_key or DEFAULT_TENANT,
        agent_key=request.agent_key,
        idempotency_key=request.idempotency_key,
        selected=request.session_id or request.session_key,
        digest=spec_digest(scope.app_id, request.spec_as_sent),
        provider=request.spec.model.provider,
    )[0]


@cache
def _query(selector: str | None) -> db.Prepared[Found]:
    session, turn, key = tables.sessions.c, tables.invocations.c, tables.provider_keys.c
    agent = sa.select(sessions.AGENT_ID.label("id")).subquery("agent")
    tenant_key: Any = session.tenant_key if selector == "session_id" else db.text("tenant_key")
    same_key = turn.idempotency_key == db.text("idempotency_key"), turn.agent_id == agent.c.id
    usable_keys = sa.select(tables.provider_keys).where(
        key.app_id == db.text("app_id"),
        key.provider == db.text("provider"),
        key.tenant_key.in_([sa.literal_column("''"), tenant_key]),
        IS_CURRENT,
    )
    query = sa.select(
        agent.c.id.label("agent_id"),
        sa.select(tables.specs.c.id).where(tables.specs.c.digest == db.text("digest")).label("spec_id"),
        store.whole(tables.invocations, "replayed", *same_key, turn.tenant_key == tenant_key),
        db.array_of(usable_keys, tables.provider_keys).label("stored_keys"),
    )
    if selector is None:
        return db.Prepared(query.add_columns(db.NOW.label("now")), Found)
    selected = session[selector.replace("session_id", "id")] == db.text("selected")
    if selector == "session_key":
        selected &= (session.agent_id == agent.c.id) & (session.tenant_key == tenant_key)
    joined = agent.outerjoin(tables.sessions, selected).outerjoin(store.live_turn, sa.true())
    return db.Prepared(query.add_columns(*store.state_columns(store.live_turn)).select_from(joined), Found)
