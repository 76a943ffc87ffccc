"""What several routes do."""

from flask import request

from app.http import cursors, openapi
from app.parts import Parts
from models.codec import Json
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import DEFAULT_TENANT, START, Position
from models.domain.turns import Turn
from models.reads import lists

NO_SUCH_AGENT = "agnt_none"
LAST_EVENT_ID = openapi.header("Last-Event-ID", "The `id` of the last frame received. `cursor` wins over it.")


def with_spec(parts: Parts, turn: Turn) -> views.Invocation:
    return views.invocation(turn, parts.store.spec_as_sent(turn.spec_id))


def normalized(parts: Parts, scope: Scope, query: Json) -> Json:
    """One spelling for filters that mean the same, so that a cursor works under any of them."""
    tenant_key = scope.tenant(DEFAULT_TENANT if query.pop("default_tenant") else query.pop("tenant_key", None))
    if tenant_key is not None:
        query["tenant_key"] = tenant_key
    if agent_key := query.pop("agent_key", None):
        query["agent_id"] = lists.agent_id(parts.db, scope, agent_key) or NO_SUCH_AGENT
    if "status" in query:
        query["status"] = sorted(set(query["status"]))
    return query


def position(resource_id: str, cursor: str | None) -> Position:
    return cursors.read(resource_id, cursor, Position) if cursor else START


def resume_position(resource_id: str, query: Json) -> Position:
    return position(resource_id, query.get("cursor") or request.environ.get("HTTP_LAST_EVENT_ID", "").strip())
