"""What the routes of Invocations and of Sessions both do with a query."""

from flask import request

from app import cursors
from models import lists
from models.codec import Json
from models.feed import Position
from models.records import DEFAULT_TENANT
from models.scope import Scope

NO_SUCH_AGENT = "agnt_none"


def normalized(scope: Scope, query: Json) -> Json:
    """One spelling for filters that mean the same, so that a cursor works under any of them."""
    tenant_key = scope.tenant(DEFAULT_TENANT if query.pop("default_tenant") else query.pop("tenant_key", None))
    if tenant_key is not None:
        query["tenant_key"] = tenant_key
    if agent_key := query.pop("agent_key", None):
        query["agent_id"] = lists.agent_id(scope, agent_key) or NO_SUCH_AGENT
    if "status" in query:
        query["status"] = sorted(set(query["status"]))
    return query


def position(resource_id: str, cursor: str | None) -> Position:
    return cursors.read(resource_id, cursor, Position) if cursor else Position(0, 0)


def resume_position(resource_id: str, query: Json) -> Position:
    return position(resource_id, query.get("cursor") or request.environ.get("HTTP_LAST_EVENT_ID", "").strip())
