"""The one read that an admission makes."""

import hashlib
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from models.access.provider_keys import IS_CURRENT, StoredKey
from models.admission.request import TurnRequest
from models.codec import Json, encode
from models.domain.scope import Scope
from models.domain.sessions import DEFAULT_TENANT, Session
from models.domain.tenants import Tenant
from models.domain.turns import Nudge, Turn
from models.reads import chats
from models.reads.chats import AGENT_ID
from models.storage import tables, tenant_erasures
from models.storage.database import Database
from models.storage.queries import NOW, Lookup, array_of, text, whole
from models.storage.store import live_turn, state_columns


class Found(Struct):
    """All that an admission depends on, from one snapshot, so that a racing replay cannot look like a rival."""

    now: datetime
    agent_id: str | None
    spec_id: str | None
    replayed: Turn | None
    stored_keys: list[StoredKey]
    tenant: Tenant | None
    is_being_erased: bool
    session: Session | None = None
    turn: Turn | None = None
    nudges: list[Nudge] = []
    next_turn: Turn | None = None
    replaced: Turn | None = None


def spec_digest(app_id: str, spec: Json) -> str:
    """Of the exact bytes, since member order reaches the model."""
    return hashlib.sha256(app_id.encode() + encode(spec)).hexdigest()


def load(db: Database, scope: Scope, request: TurnRequest, tenant_key: str | None) -> Found:
    selectors = ("replaces", "session_id", "session_key", "chat_id")
    selector = next((name for name in selectors if getattr(request, name)), None)
    found = db.look_up(
        _query(selector),
        app_id=scope.app_id,
        tenant_key=tenant_key or DEFAULT_TENANT,
        agent_key=request.agent_key,
        user_key=request.user_key,
        idempotency_key=request.idempotency_key,
        selected=selector and getattr(request, selector),
        digest=spec_digest(scope.app_id, request.spec_as_sent),
        providers=" ".join(request.spec.providers_of_tree),
    )
    assert found
    return found


@cache
def _query(selector: str | None) -> Lookup[Found]:
    session, turn, key = tables.sessions.c, tables.invocations.c, tables.provider_keys.c
    agent = sa.select(AGENT_ID.label("id")).subquery("agent")
    tenant_key: Any = session.tenant_key if selector in ("session_id", "replaces") else text("tenant_key")
    tenant, users = tables.tenants.c, [text("user_key"), *([session.user_key] if selector else [])]
    same_key = turn.idempotency_key == text("idempotency_key"), turn.agent_id == agent.c.id
    usable_keys = sa.select(tables.provider_keys).where(
        key.app_id == text("app_id"),
        key.provider == sa.any_(sa.func.string_to_array(text("providers"), sa.literal_column("' '"))),
        key.tenant_key.in_([sa.literal_column("''"), tenant_key]),
        IS_CURRENT,
    )
    query = sa.select(
        agent.c.id.label("agent_id"),
        sa.select(tables.specs.c.id).where(tables.specs.c.digest == text("digest")).label("spec_id"),
        whole(tables.invocations, "replayed", *same_key, turn.tenant_key == tenant_key),
        array_of(usable_keys, tables.provider_keys).label("stored_keys"),
        whole(tables.tenants, "tenant", tenant.app_id == text("app_id"), tenant.tenant_key == tenant_key),
        tenant_erasures.covers(text("app_id"), tenant_key, *users).label("is_being_erased"),
    )
    if selector is None:
        return Lookup(query.add_columns(NOW.label("now")), Found)
    if selector == "replaces":
        is_replaced = turn.id == text("selected")
        selected = session.id == sa.select(turn.session_id).where(is_replaced).correlate(None).scalar_subquery()
        query = query.add_columns(whole(tables.invocations, "replaced", is_replaced))
    elif selector == "session_id":
        selected = session.id == text("selected")
    elif selector == "chat_id":
        selected = session.id == chats.session_of(text("selected"))
    else:
        selected = session.session_key == text("selected")
        selected &= (session.agent_id == agent.c.id) & (session.tenant_key == tenant_key)
    joined = agent.outerjoin(tables.sessions, selected).outerjoin(live_turn, sa.true())
    return Lookup(query.add_columns(*state_columns(live_turn)).select_from(joined), Found)
